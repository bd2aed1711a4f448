// Which part of the slide is in view. Places on the slide are in µm, and on the screen in CSS pixels.

const ZOOM_MS = 160;
const FLIGHT_MS = 550;
const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Camera {
  x = 0;
  y = 0;
  mpp = 1;
  width = 1;
  height = 1;
  #slide = { width: 1, height: 1, mpp: 1 };
  #motion = null;

  constructor(onMove) {
    this.onMove = onMove;
  }

  /** Show all of a slide. */
  start(slide) {
    this.#slide = slide;
    this.#motion = null;
    this.#place(slide.width / 2, slide.height / 2, this.#mppToFit(this.slideBox));
  }

  get slideBox() {
    return [0, 0, this.#slide.width, this.#slide.height];
  }

  /** In flight, whatever is in view will have passed before its tiles could arrive. */
  get flying() {
    return this.#motion?.duration === FLIGHT_MS;
  }

  toSlide([x, y]) {
    return [this.x + (x - this.width / 2) * this.mpp, this.y + (y - this.height / 2) * this.mpp];
  }

  toScreen([x, y]) {
    return [(x - this.x) / this.mpp + this.width / 2, (y - this.y) / this.mpp + this.height / 2];
  }

  pan(across, down) {
    this.#motion = null;
    this.#place(this.x - across * this.mpp, this.y - down * this.mpp, this.mpp);
  }

  /** Magnify by a factor, keeping what lies under one point of the screen in place. */
  zoom(factor, at = [this.width / 2, this.height / 2]) {
    const [x, y] = this.toSlide(at);
    const from = this.mpp;
    const to = this.#allowed((this.#motion?.mpp ?? from) / factor);
    this.#animate(ZOOM_MS, to, (time) => {
      const mpp = from * (to / from) ** (1 - (1 - time) ** 2);
      this.#place(x - (at[0] - this.width / 2) * mpp, y - (at[1] - this.height / 2) * mpp, mpp);
    });
  }

  /** Fly to a box, rising on the way so that the reviewer keeps their bearings. */
  flyTo(box, margin = 1) {
    const { x, y, mpp: from } = this;
    const to = this.#allowed(this.#mppToFit(box) * margin);
    const [across, down] = [(box[0] + box[2]) / 2 - x, (box[1] + box[3]) / 2 - y];
    const rise = Math.max(1, Math.hypot(across, down) / this.width / Math.sqrt(from * to));
    this.#animate(FLIGHT_MS, to, (time) => {
      const share = time * time * (3 - 2 * time);
      const mpp = from * (to / from) ** share * rise ** (4 * share * (1 - share));
      this.#place(x + across * share, y + down * share, mpp);
    });
  }

  /** Move on by one frame. */
  step() {
    if (!this.#motion) return;
    const { start, duration, move } = this.#motion;
    const time = stillness.matches ? 1 : Math.min((performance.now() - start) / duration, 1);
    if (time === 1) this.#motion = null;
    move(time);
  }

  #animate(duration, mpp, move) {
    this.#motion = { start: performance.now(), duration, mpp, move };
    this.onMove();
  }

  #place(x, y, mpp) {
    this.x = clamp(x, 0, this.#slide.width);
    this.y = clamp(y, 0, this.#slide.height);
    this.mpp = mpp;
    this.onMove();
  }

  #mppToFit([left, top, right, bottom]) {
    return 1.04 * Math.max((right - left) / this.width, (bottom - top) / this.height);
  }

  #allowed(mpp) {
    const whole = this.#mppToFit(this.slideBox);
    return clamp(mpp, Math.min(this.#slide.mpp / 4, whole), 2 * whole);
  }
}
