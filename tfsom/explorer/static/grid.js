// The cells of a map, and how they are drawn. Neighbors lie 1 apart.

const NO_VALUE = "#e4e7eb";

class Grid {
  constructor({ m, n, hexagonal }) {
    Object.assign(this, { m, n, hexagonal });
    const sides = hexagonal ? 6 : 4;
    const radius = 0.5 / Math.cos(Math.PI / sides);
    const around = (turn, length) =>
      Array.from({ length: sides }, (_, side) => {
        const angle = (2 * Math.PI * (side + turn)) / sides;
        return [length * Math.cos(angle), length * Math.sin(angle)];
      });
    // A step leads through the side between the corner of its number and the next.
    this.corners = around(-0.5, radius);
    this.steps = around(0, 1);
    this.rowHeight = hexagonal ? Math.sqrt(0.75) : 1;
    this.top = hexagonal ? radius : 0.5;
    this.width = n + (hexagonal && m > 1 ? 0.5 : 0);
    this.height = (m - 1) * this.rowHeight + 2 * this.top;
  }

  place(unit) {
    return [Math.floor(unit / this.n), unit % this.n];
  }

  centre(unit) {
    const [row, column] = this.place(unit);
    return [column + 0.5 + this.shift(row), this.top + row * this.rowHeight];
  }

  shift(row) {
    return this.hexagonal && row % 2 ? 0.5 : 0;
  }

  /** The unit whose cell holds a point, or -1. */
  unitAt(x, y) {
    const above = Math.floor((y - this.top) / this.rowHeight);
    const cells = [above, above + 1].map((row) => {
      const column = Math.floor(x - this.shift(row));
      const apart = Math.hypot(
        x - column - 0.5 - this.shift(row),
        y - this.top - row * this.rowHeight,
      );
      return { row, column, apart };
    });
    const { row, column } = cells[0].apart <= cells[1].apart ? cells[0] : cells[1];
    return row >= 0 && row < this.m && column >= 0 && column < this.n ? row * this.n + column : -1;
  }

  /** The size in pixels that fits into a box. A chain's cells are stretched, to stay visible. */
  sizeIn(width, height) {
    const scale = Math.min(width / this.width, height / this.height);
    return [this.width, this.height].map((side) =>
      Math.max(side * scale, Math.min(width, height) / 12),
    );
  }

  /** A cleared canvas' context, in the grid's coordinates. `pixel` is one pixel's length there. */
  context(canvas, [width, height]) {
    canvas.width = Math.ceil(width * devicePixelRatio);
    canvas.height = Math.ceil(height * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(canvas.width / this.width, canvas.height / this.height);
    context.lineCap = "round";
    return Object.assign(context, { pixel: Math.min(this.width / width, this.height / height) });
  }

  trace(context, unit, growth = 1) {
    const [x, y] = this.centre(unit);
    this.corners.forEach(([across, down], corner) =>
      context[corner ? "lineTo" : "moveTo"](x + growth * across, y + growth * down),
    );
  }

  fill(context, colorOf) {
    // Cells overlap by a little, or the background would show through their seams.
    const growth = 1 + context.pixel;
    for (let unit = 0; unit < this.m * this.n; unit++) {
      context.fillStyle = colorOf(unit) ?? NO_VALUE;
      context.beginPath();
      this.trace(context, unit, growth);
      context.fill();
    }
  }

  /** A name, centred on a column and a row, and cut to about so many cells. */
  write(context, name, column, row, cells) {
    const letters = Math.max(Math.floor(cells / context.pixel / 7.5), 4);
    const text = name.length > letters ? `${name.slice(0, letters - 1)}…` : name;
    const { a: across, d: down } = context.getTransform();
    const place = [(column + 0.5) * across, (this.top + row * this.rowHeight) * down];
    context.save();
    context.resetTransform();
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    Object.assign(context, {
      strokeStyle: "white",
      fillStyle: "black",
      lineWidth: 3 * devicePixelRatio,
    });
    context.font = `${13 * devicePixelRatio}px system-ui, sans-serif`;
    context.strokeText(text, ...place);
    context.fillText(text, ...place);
    context.restore();
  }

  /** A line on each side of the `units` for which `parts(unit, neighbor or -1)` holds. */
  outline(context, units, parts, pens) {
    context.beginPath();
    for (const unit of units) {
      const [x, y] = this.centre(unit);
      this.steps.forEach(([across, down], side) => {
        if (!parts(unit, this.unitAt(x + across, y + down))) return;
        const [from, to] = [this.corners[side], this.corners[(side + 1) % this.corners.length]];
        context.moveTo(x + from[0], y + from[1]);
        context.lineTo(x + to[0], y + to[1]);
      });
    }
    for (const [color, pixels] of pens) {
      Object.assign(context, { strokeStyle: color, lineWidth: pixels * context.pixel });
      context.stroke();
    }
  }
}

/** A function from a unit to its color in a layer, or to nothing where it has no value. */
function coloring(layer, palettes) {
  if (layer.classes) return (unit) => layer.colors[layer.values[unit]];
  const palette = palettes[layer.palette];
  return (unit) => {
    const share = (layer.values[unit] - layer.low) / (layer.high - layer.low);
    return palette[Math.round(Math.min(Math.max(share, 0), 1) * (palette.length - 1))];
  };
}

function legendOf(layer, palettes) {
  if (layer.classes) {
    const shown = layer.classes.slice(0, 40);
    const rest = layer.classes.length - shown.length;
    const entries = shown.map((name, number) =>
      element("span", {}, swatch(layer.colors[number]), name),
    );
    return rest ? [...entries, `and ${rest} more`] : entries;
  }
  const note = element("span", { className: "faint" }, layer.note ?? layer.name);
  if (!layer.palette) return [note];
  const end = (value, side, sign) =>
    element(
      "span",
      {},
      ([side, "both"].includes(layer.extend) ? sign : "") + format(value, layer.kind),
    );
  const ramp = element("i", {
    style: `background: linear-gradient(to right, ${palettes[layer.palette]})`,
  });
  const ends = element("div", {}, end(layer.low, "min", "≤ "), note, end(layer.high, "max", "≥ "));
  return [element("div", { className: "ramp" }, ramp, ends)];
}
