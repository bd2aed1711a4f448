// A picture in tiles at several scales. Coarser tiles stand in until the finer ones arrive.

// A browser opens six connections to a server. Two stay free, so that an edit never waits for tiles.
const MOST_REQUESTS = 4;
const MOST_PIXELS = 100e6;
const RETRY_MS = 5000;

/** Draw a picture whose corner is at a place in µm. Whole device pixels leave no seam between tiles. */
export function drawPicture(context, camera, picture, [left, top], mpp) {
  const snap = (place) => camera.toScreen(place).map((css) => Math.round(css * devicePixelRatio) / devicePixelRatio);
  const [x, y] = snap([left, top]);
  const [right, bottom] = snap([left + picture.width * mpp, top + picture.height * mpp]);
  context.drawImage(picture, x, y, right - x, bottom - y);
}

export class TileLayer {
  #tiles = new Map(); // the one drawn longest ago comes first
  #pending = new Set();
  #failed = new Set();
  #pixels = 0;

  /** `levels` have `mpp` and `side_um`, finest first. `load` fetches one tile's picture. */
  constructor(levels, load, { onLoad, onError }) {
    Object.assign(this, { levels, load, onLoad, onError });
  }

  get loading() {
    return this.#pending.size > 0;
  }

  /** Return the index of the coarsest level that still looks sharp. */
  levelFor(camera) {
    const screenMpp = camera.mpp / devicePixelRatio;
    return Math.max(0, this.levels.findLastIndex((level) => level.mpp <= 1.4 * screenMpp));
  }

  draw(context, camera, { standIns = true } = {}) {
    const wanted = this.levelFor(camera);
    const missing = this.#inView(camera, wanted).filter((tile) => !this.#tiles.has(tile.key));
    const coarsest = standIns && missing.length ? this.levels.length - 1 : wanted;
    for (let level = coarsest; level >= wanted; level--) {
      for (const { key, corner } of this.#inView(camera, level)) {
        const picture = this.#tiles.get(key);
        if (!picture) continue;
        this.#tiles.delete(key);
        this.#tiles.set(key, picture);
        drawPicture(context, camera, picture, corner, this.levels[level].mpp);
      }
    }
    if (camera.flying) return;
    for (const tile of missing.sort((a, b) => a.distance - b.distance)) this.#fetch(tile);
  }

  close() {
    for (const picture of this.#tiles.values()) picture.close();
    this.#tiles.clear();
  }

  #inView(camera, level) {
    const side = this.levels[level].side_um;
    const [, , width, height] = camera.slideBox;
    const [left, top] = camera.toSlide([0, 0]);
    const [right, bottom] = camera.toSlide([camera.width, camera.height]);
    // Rounding error must not add a row of tiles past the slide's edge.
    const span = (start, stop, size) => [Math.max(0, Math.floor(start / side)), Math.min(stop, size) / side - 1e-6];
    const [firstRow, rows] = span(top, bottom, height);
    const [firstColumn, columns] = span(left, right, width);
    const tiles = [];
    for (let row = firstRow; row < rows; row++) {
      for (let column = firstColumn; column < columns; column++) {
        const corner = [column * side, row * side];
        const distance = Math.hypot(corner[0] + side / 2 - camera.x, corner[1] + side / 2 - camera.y);
        tiles.push({ key: `${level}/${row}/${column}`, place: { level, row, column }, corner, distance });
      }
    }
    return tiles;
  }

  /** There is no queue: each arrival redraws, which asks for whatever is most needed by then. */
  async #fetch({ key, place }) {
    if (this.#pending.size >= MOST_REQUESTS || this.#pending.has(key) || this.#failed.has(key)) return;
    this.#pending.add(key);
    try {
      this.#keep(key, await this.load(place));
    } catch (error) {
      this.#failed.add(key);
      setTimeout(() => this.#failed.delete(key), RETRY_MS);
      this.onError(error);
    }
    this.#pending.delete(key);
    this.onLoad();
  }

  #keep(key, picture) {
    this.#tiles.set(key, picture);
    this.#pixels += picture.width * picture.height;
    for (const [oldKey, old] of this.#tiles) {
      if (this.#pixels <= MOST_PIXELS) break;
      this.#pixels -= old.width * old.height;
      this.#tiles.delete(oldKey);
      old.close();
    }
  }
}
