// The model's map, coloured here so that the threshold slider needs no server.

const UNSCORED = 255;
const CERTAIN = 254;

/** Return a colour as the four bytes of an opaque pixel. */
const pack = (colour) => new Uint32Array(Uint8Array.of(...colour, 255).buffer)[0];

function blend(colours, share) {
  const position = share * (colours.length - 1);
  const index = Math.min(Math.floor(position), colours.length - 2);
  return colours[index].map((low, channel) => low + (colours[index + 1][channel] - low) * (position - index));
}

export class HeatMap {
  #shown = null;

  constructor(mapping, planes) {
    const { rows, columns } = mapping.grid;
    const plane = (index) => new Uint8Array(planes, index * rows * columns, rows * columns);
    Object.assign(this, { mapping, cancer: plane(0), pattern: plane(1), cover: plane(2) });
    this.canvas = new OffscreenCanvas(columns, rows);
  }

  /** Return a picture with a pixel for each cell. Under "lesions" it shows what the model could not judge. */
  picture(overlay, threshold) {
    if (this.#shown !== `${overlay} ${threshold}`) this.#paint(overlay, threshold);
    this.#shown = `${overlay} ${threshold}`;
    return this.canvas;
  }

  /** Return the probability of cancer at a place, or null where nothing was scored. */
  probabilityAt(place) {
    const { rows, columns, cell } = this.mapping.grid;
    const [column, row] = place.map((um) => Math.floor(um / cell));
    if (column < 0 || row < 0 || column >= columns || row >= rows) return null;
    const level = this.cancer[row * columns + column];
    return level === UNSCORED ? null : level / CERTAIN;
  }

  #paint(overlay, threshold) {
    const { heatColours, patternColours, coverColours } = this.mapping;
    const [values, colourOf] = {
      lesions: [this.cover, (cover) => coverColours[cover]],
      pattern: [this.pattern, (pattern) => patternColours[pattern]],
      probability: [this.cancer, (level) => level !== UNSCORED && blend(heatColours, level / CERTAIN)],
    }[overlay];
    const palette = Uint32Array.from({ length: 256 }, (_, value) => (colourOf(value) ? pack(colourOf(value)) : 0));
    const [lowest, highest] = overlay === "lesions" ? [0, UNSCORED] : [threshold * CERTAIN, CERTAIN];
    const image = new ImageData(this.canvas.width, this.canvas.height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let cell = 0; cell < pixels.length; cell++) {
      if (this.cancer[cell] >= lowest && this.cancer[cell] <= highest) pixels[cell] = palette[values[cell]];
    }
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }
}
