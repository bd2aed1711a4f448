// One slide as the server has it. Edits and checks for other tabs' edits take turns, so none overtakes another.

import { request, requestJson, requestPicture } from "./api.js";
import { HeatMap } from "./heatmap.js";
import { Outlines } from "./outlines.js";
import { TileLayer } from "./tiles.js";

export class Session {
  review = {};
  outlines = new Outlines();
  pictures = null;
  /** Edits that the server has not confirmed yet. */
  unsaved = 0;
  #turn = Promise.resolve();
  #checking = false;

  /** `events` has `onPictures`, `onReview`, `onSaving`, `onLoad` and `onError`. */
  constructor(slide, events) {
    Object.assign(this, { slide, events });
  }

  /** Catch up with other tabs, and with a new run of `map`. */
  async check() {
    if (this.#checking) return;
    this.#checking = true;
    await this.#inTurn(() => this.#update()).finally(() => (this.#checking = false));
  }

  /** Send a decision. `lesionAt` is a place inside the lesion, which an edit still on its way may regrade. */
  async edit({ lesionAt, ...decision }) {
    this.unsaved++;
    try {
      await this.#inTurn(async () => {
        const lesion = lesionAt && this.outlines.lesionAt(lesionAt)?.key;
        const body = { ...decision, lesion, seen: this.review.version };
        await this.#take(await requestJson("edit", { slide: this.slide }, body));
      });
      return this.review;
    } finally {
      this.unsaved--;
    }
  }

  #inTurn(work) {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  async #update() {
    await this.#take(await requestJson("review", { slide: this.slide, seen: this.review.version ?? "" }));
  }

  async #take(review) {
    if (review.version) {
      if (review.mapping !== this.pictures?.mapping.id) await this.#loadPictures();
      this.review = review;
      this.outlines = new Outlines(review);
      this.events.onReview(this);
    }
    this.events.onSaving(this, review.saving);
  }

  async #loadPictures() {
    const query = { slide: this.slide };
    const [mapping, overview, planes] = await Promise.all([
      requestJson("mapping", query),
      requestPicture("overview", query),
      request("map", query).then((response) => response.arrayBuffer()),
    ]);
    const layer = (route, levels) =>
      new TileLayer(levels, (place) => requestPicture(route, { ...query, ...place }), this.events);
    const previous = this.pictures?.mapping;
    this.pictures = {
      mapping,
      overview,
      heatMap: new HeatMap(mapping, planes),
      tiles: layer("tile", mapping.levels),
      components: layer("components", mapping.componentLevels),
    };
    this.events.onPictures(this, previous?.width === mapping.width && previous.height === mapping.height);
  }
}
