// The mouse, pen and fingers on the slide: moving, zooming, choosing and sketching.

const DRAG_PX = 4;
const VERTEX_PX = 3;
const CLOSING_PX = 10;
const distance = ([ax, ay], [bx, by]) => Math.hypot(ax - bx, ay - by);

export class Pointer {
  /** The unfinished outline, in µm. */
  ring = [];
  /** Where the pointer is on the screen, or null. */
  at = null;
  sketching = false;
  #presses = new Map();

  constructor(canvas, camera, { onClick, onOutline, onChange }) {
    Object.assign(this, { camera, onClick, onOutline, onChange });
    const listen = (type, handle) =>
      canvas.addEventListener(type, (event) => {
        handle(event, [event.offsetX, event.offsetY]);
        onChange();
      });
    listen("pointerdown", (event, at) => {
      canvas.setPointerCapture(event.pointerId);
      this.#press(event, at);
    });
    listen("pointermove", (event, at) => this.#move(event, at));
    listen("pointerup", (event, at) => this.#release(event, at));
    listen("pointercancel", (event) => this.#presses.delete(event.pointerId));
    listen("pointerleave", () => (this.at = null));
    listen("contextmenu", (event) => event.preventDefault());
    listen("dblclick", (_, at) => this.sketching || camera.zoom(3, at));
    listen("wheel", (event, at) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 33);
      // A pinch on a trackpad arrives as small steps of the wheel with Ctrl held.
      camera.zoom(2 ** (-pixels / (event.ctrlKey ? 80 : 220)), at);
    });
  }

  finishOutline() {
    const ring = this.ring;
    this.ring = [];
    if (ring.length >= 3) this.onOutline(ring);
  }

  #press(event, at) {
    const draws = this.sketching && event.button === 0 && !this.#presses.size;
    this.#presses.set(event.pointerId, { start: at, last: at, draws, fresh: !this.ring.length, dragged: false });
    if (!draws) return;
    const isNear = (place) => distance(this.camera.toScreen(place), at) < CLOSING_PX;
    if (this.ring.length >= 3 && (isNear(this.ring[0]) || isNear(this.ring.at(-1)))) {
      this.#presses.delete(event.pointerId);
      this.finishOutline();
    } else {
      this.ring.push(this.camera.toSlide(at));
    }
  }

  #move(event, at) {
    this.at = at;
    const press = this.#presses.get(event.pointerId);
    if (!press) return;
    press.dragged ||= distance(press.start, at) > DRAG_PX;
    if (!press.dragged || (press.draws && distance(press.last, at) < VERTEX_PX)) return;
    const other = [...this.#presses.values()].find((each) => each !== press);
    if (other) {
      this.ring = [];
      this.camera.zoom(distance(at, other.last) / distance(press.last, other.last), other.last);
    } else if (press.draws) {
      this.ring.push(this.camera.toSlide(at));
    } else {
      this.camera.pan(at[0] - press.last[0], at[1] - press.last[1]);
    }
    press.last = at;
  }

  /** One stroke is a whole outline. One that began with a click goes on until it is closed. */
  #release(event, at) {
    const press = this.#presses.get(event.pointerId);
    this.#presses.delete(event.pointerId);
    if (press?.draws && press.dragged && press.fresh) this.finishOutline();
    if (press && !this.sketching && !press.dragged) this.onClick(at);
  }
}
