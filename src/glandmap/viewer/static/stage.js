// The canvas: the slide, and each layer over it.

import { Camera } from "./camera.js";
import { Outlines, drawSketch } from "./outlines.js";
import { Pointer } from "./pointer.js";
import { drawPicture } from "./tiles.js";

// Components are worked out from full-resolution pixels, so a wider field would take many seconds.
const WIDEST_COMPONENTS_MPP = 5;
const LONGEST_BAR_PX = 150;

export class Stage {
  /** The pictures of the slide in view: `mapping`, `overview`, `tiles`, `components` and `heatMap`. */
  slide = null;
  outlines = new Outlines();
  selected = null;
  look = { overlay: "lesions", opacity: 0.5, threshold: 0.5, hidden: false };
  #asked = false;

  constructor(element, { onClick, onOutline }) {
    this.element = element;
    this.canvas = element.querySelector("canvas");
    this.camera = new Camera(this.redraw);
    this.pointer = new Pointer(this.canvas, this.camera, { onClick, onOutline, onChange: this.redraw });
    this.#measure();
    new ResizeObserver(() => this.#measure()).observe(element);
  }

  redraw = () => {
    if (this.#asked) return;
    this.#asked = true;
    requestAnimationFrame(() => {
      this.#asked = false;
      this.#draw();
    });
  };

  /** Show a slide, or none. One that was only mapped anew stays where it is on the screen. */
  show(slide, { keepView = false } = {}) {
    this.slide?.tiles.close();
    this.slide?.components.close();
    this.slide = slide;
    this.pointer.ring = [];
    if (slide && !keepView) this.camera.start(slide.mapping);
    this.redraw();
  }

  #measure() {
    const { width, height } = this.element.getBoundingClientRect();
    Object.assign(this.camera, { width, height });
    this.redraw();
  }

  #draw() {
    const { canvas, camera, slide, pointer } = this;
    camera.step();
    const [width, height] = [camera.width, camera.height].map((css) => Math.round(css * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.reset();
    canvas.ariaBusy = !slide;
    if (!slide) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingQuality = "medium";
    this.#drawLayers(context);
    if (pointer.ring.length) {
      drawSketch(context, camera, pointer.at ? [...pointer.ring, camera.toSlide(pointer.at)] : pointer.ring);
    }
    this.#drawScaleBar();
    this.element.querySelector("#hint").textContent = this.#hint();
    canvas.ariaBusy = camera.flying || slide.tiles.loading || slide.components.loading;
  }

  #drawLayers(context) {
    const { camera, slide, look, selected } = this;
    // Cells are judged by their stain, so near them a lesion keeps only its outline, up to half opacity.
    const nearness = look.overlay === "lesions" ? Math.min(Math.max((6 - camera.mpp) / 4, 0), 1) : 0;
    const fill = look.overlay === "lesions" ? Math.max(look.opacity - nearness * (1 - look.opacity), 0) : 0;
    context.save();
    // The map's last cells overhang the slide.
    context.rect(...camera.toScreen([0, 0]), slide.mapping.width / camera.mpp, slide.mapping.height / camera.mpp);
    context.clip();
    this.#drawSlide(context);
    context.globalAlpha = look.opacity * (1 - nearness / 2);
    if (!look.hidden) this.#drawMap(context);
    context.restore();
    if (!look.hidden) this.outlines.draw(context, camera, { fill, selected });
  }

  #drawSlide(context) {
    const { mapping, overview, tiles } = this.slide;
    drawPicture(context, this.camera, overview, [0, 0], mapping.overviewMpp);
    const overviewWillDo = mapping.overviewMpp <= (1.4 * this.camera.mpp) / devicePixelRatio;
    if (tiles.levels.length && !overviewWillDo) tiles.draw(context, this.camera);
  }

  #drawMap(context) {
    const { camera, slide, look } = this;
    if (look.overlay !== "components") {
      const picture = slide.heatMap.picture(look.overlay, look.threshold);
      drawPicture(context, camera, picture, [0, 0], slide.mapping.grid.cell);
    } else if (slide.components.levels.length && camera.mpp <= WIDEST_COMPONENTS_MPP) {
      slide.components.draw(context, camera, { standIns: false });
    }
  }

  #drawScaleBar() {
    const limit = LONGEST_BAR_PX * this.camera.mpp;
    const decade = 10 ** Math.floor(Math.log10(limit));
    const length = [5, 2, 1].map((step) => step * decade).find((um) => um <= limit);
    const bar = this.element.querySelector("#scale span");
    bar.style.width = `${length / this.camera.mpp}px`;
    bar.textContent = length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
  }

  #hint() {
    const { camera, slide, pointer, look } = this;
    if (pointer.sketching) return "Drag around it, or click its corners and press Enter · right-drag moves";
    if (look.overlay === "components") {
      if (!slide.components.levels.length) return "Components need the slide's file";
      if (camera.mpp > WIDEST_COMPONENTS_MPP) return "Zoom in to see components";
      if (slide.components.loading) return "Mapping components…";
    }
    const probability = pointer.at && slide.heatMap.probabilityAt(camera.toSlide(pointer.at));
    if (probability !== null) return `Model's probability of cancer ${probability.toFixed(2)}`;
    return "Drag or arrow keys to move · scroll, + or − to zoom";
  }
}
