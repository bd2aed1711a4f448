// Lesions and the reviewer's decisions, as paths in µm.

const INK = "#1c2430";
const ACCENT = "#17557f";
const GOOD = "#1d7a4c";
const PIN_RADIUS = 11;
const probe = new OffscreenCanvas(1, 1).getContext("2d");

function pathOf(rings) {
  const path = new Path2D();
  for (const ring of rings) {
    path.moveTo(ring[0], ring[1]);
    for (let at = 2; at < ring.length; at += 2) path.lineTo(ring[at], ring[at + 1]);
    path.closePath();
  }
  return path;
}

const holds = (path, [x, y]) => probe.isPointInPath(path, x, y, "evenodd");

function stroke(context, path, colour, width, dashes = []) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  context.setLineDash(dashes);
  context.stroke(path);
}

export class Outlines {
  /** Suspicious foci are judged as lesions are, and come first. */
  constructor({ suspicious = [], lesions = [], decided = [], benign = [] } = {}) {
    this.lesions = [...suspicious, ...lesions].map((lesion) => ({
      ...lesion,
      parts: lesion.parts.map(({ colour, rings }) => ({ colour, path: pathOf(rings) })),
    }));
    this.decided = pathOf(decided.flat());
    this.benign = pathOf(benign.flat());
  }

  lesionAt(place) {
    return this.lesions.find((lesion) => lesion.parts.some(({ path }) => holds(path, place)));
  }

  /** Return the lesion whose number, or whose area, lies under a point of the screen. */
  lesionUnder(camera, [x, y]) {
    const onPin = (lesion) => {
      const [pinX, pinY] = pinOnScreen(camera, lesion);
      return Math.hypot(pinX - x, pinY - y) <= PIN_RADIUS;
    };
    return this.lesions.find(onPin) ?? this.lesionAt(camera.toSlide([x, y]));
  }

  isDecided(place) {
    return holds(this.decided, place);
  }

  draw(context, camera, { fill, selected }) {
    const pixel = camera.mpp;
    context.save();
    context.translate(...camera.toScreen([0, 0]));
    context.scale(1 / pixel, 1 / pixel);
    stroke(context, this.benign, "#fff", 3 * pixel);
    stroke(context, this.benign, GOOD, 1.5 * pixel, [6 * pixel, 4 * pixel]);
    for (const lesion of this.lesions) {
      const chosen = lesion === selected;
      for (const { colour, path } of lesion.parts) {
        Object.assign(context, { globalAlpha: fill, fillStyle: colour });
        if (fill && !lesion.suspicious) context.fill(path, "evenodd");
        context.globalAlpha = 1;
        stroke(context, path, chosen ? INK : "#fff", (chosen ? 5 : 3) * pixel);
      }
      for (const { colour, path } of lesion.parts) stroke(context, path, colour, 2 * pixel);
    }
    context.restore();
    for (const lesion of this.lesions.toReversed()) drawPin(context, camera, lesion, lesion === selected);
  }
}

/** A suspicious focus is so small that its pin would hide it. */
function pinOnScreen(camera, { pin, suspicious }) {
  const [x, y] = camera.toScreen(pin);
  return [x, suspicious ? y - PIN_RADIUS - 3 : y];
}

function drawPin(context, camera, lesion, chosen) {
  const { number, confirmed } = lesion;
  const [x, y] = pinOnScreen(camera, lesion);
  const disc = new Path2D();
  disc.arc(x, y, PIN_RADIUS, 0, 2 * Math.PI);
  context.fillStyle = confirmed ? GOOD : chosen ? ACCENT : "#fff";
  context.fill(disc);
  stroke(context, disc, confirmed && !chosen ? "#fff" : INK, 1.5);
  Object.assign(context, { font: "700 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  context.fillStyle = confirmed || chosen ? "#fff" : INK;
  context.fillText(number, x, y + 1);
}

/** Draw the outline that the reviewer has not finished yet. */
export function drawSketch(context, camera, ring) {
  const path = pathOf([ring.flatMap((place) => camera.toScreen(place))]);
  context.fillStyle = "#17557f22";
  context.fill(path);
  stroke(context, path, "#fff", 4);
  stroke(context, path, ACCENT, 2);
}
