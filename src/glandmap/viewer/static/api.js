// Requests to the server. This file's own address holds the token, so every address is built from it.

export function address(route, query = {}) {
  return new URL(`../${route}?${new URLSearchParams(query)}`, import.meta.url);
}

/** Return the response, or throw an error whose message is written for the user. */
export async function request(route, query, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(address(route, query), options).catch(() => {
    throw new Error("The viewer has stopped. Earlier edits are saved: run 'glandmap view' again to go on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function requestJson(route, query, body) {
  return (await request(route, query, body)).json();
}

export async function requestPicture(route, query) {
  return createImageBitmap(await (await request(route, query)).blob());
}
