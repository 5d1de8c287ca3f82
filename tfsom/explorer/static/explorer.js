// The page: what is shown, and how the pointer and the keys change it.

const SHOWN_PLANES = 15;
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

class Explorer {
  selected = new Set();
  pointed = -1;
  drag = null; // where it began, and the units that were selected then

  constructor() {
    const map = byId("map");
    map.onpointerdown = (event) => this.press(event);
    map.onpointermove = (event) => this.move(event);
    map.onpointerup = map.onpointercancel = () => (this.drag = null);
    map.onpointerleave = map.onblur = () => this.point(-1);
    map.ondblclick = () => this.selectClusterOf(this.pointed);
    map.onkeydown = (event) => this.key(event);
    byId("layer").onchange = (event) => this.colorBy(this.layers[event.target.value]);
    byId("borders").onchange = () => this.drawCells();
    byId("clear").onclick = () => this.select([]);
    byId("save").onclick = () => this.save();
    // A frame in a notebook may get its width only later, such as when its tab is shown.
    const redraw = () => this.data && this.drawCells();
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(byId("legend"));
    addEventListener("resize", redraw);
  }

  /** Show a summary. That of another epoch keeps the layer and the selection. */
  show(summary) {
    const before = this.grid;
    const data = (this.data = new MapData(summary));
    this.grid = new Grid(data.grid);
    if (before?.m !== this.grid.m || before?.n !== this.grid.n)
      [this.selected, this.pointed] = [new Set(), -1];
    const images = data.images && { name: "Images", note: "each unit's weights", isImages: true };
    const overall = [...data.layers, data.clusters, data.labels, images].filter(Boolean);
    const columns = data.features.toSorted((a, b) => a.place - b.place);
    this.layers = [...overall, ...columns];
    const option = (layer) => element("option", { value: this.layers.indexOf(layer) }, layer.name);
    byId("layer").replaceChildren(
      ...overall.map(option),
      element("optgroup", { label: "Columns" }, columns.map(option)),
    );
    this.introduce();
    this.listPlanes();
    this.listClusters();
    this.colorBy(
      this.layers.find((layer) => layer.name === this.layer?.name) ?? (images || this.layers[0]),
    );
    this.describe();
  }

  introduce() {
    const { title, total, grid, features, width, examples, sampled } = this.data;
    const some =
      features.length < width
        ? ` It has the ${features.length} most telling of ${format(width)} features.`
        : "";
    const joined = grid.toroid ? ", whose opposite edges join" : "";
    byId("title").textContent = title;
    byId("about").textContent =
      `${sampled ? "A sample of " : ""}${counted(total, "row")} on ${grid.m} × ${grid.n} units${joined}.${some}`;
    byId("holds").textContent = examples
      ? "This page holds some rows of the data."
      : "This page holds means and weights, but no single rows.";
  }

  listPlanes() {
    const { features, palettes } = this.data;
    const size = this.grid.sizeIn(100, 84);
    const buttons = features.slice(0, SHOWN_PLANES).map((layer) => {
      const canvas = element("canvas", { style: `width: ${size[0]}px` });
      this.grid.fill(this.grid.context(canvas, size), coloring(layer, palettes));
      return element(
        "button",
        { layer, onclick: () => this.colorBy(layer) },
        canvas,
        element("span", {}, breakable(layer.name)),
      );
    });
    byId("planes-title").textContent =
      features.length > SHOWN_PLANES ? "The most telling columns" : "Columns";
    byId("planes").replaceChildren(...buttons);
  }

  listClusters() {
    const { data } = this;
    byId("clusters-card").hidden = byId("borders-label").hidden = !data.clusters;
    const buttons = (data.clusters?.classes ?? []).map((name, number) => {
      const units = data.unitsOfCluster(number);
      const rows = data.rows(units);
      return element(
        "button",
        { onclick: () => this.select(units) },
        swatch(data.clusters.colors[number]),
        element("b", {}, name),
        ` · ${counted(rows, "row")} (${format(rows / data.total, "category")})`,
        element("span", { className: "faint" }, data.clusters.descriptions[number]),
      );
    });
    byId("clusters").replaceChildren(...buttons);
  }

  colorBy(layer) {
    this.layer = layer;
    byId("layer").value = this.layers.indexOf(layer);
    byId("legend").replaceChildren(...legendOf(layer, this.data.palettes));
    for (const button of byId("planes").children) button.ariaPressed = button.layer === layer;
    this.drawCells();
  }

  drawCells() {
    const { data, grid, layer } = this;
    this.size = grid.sizeIn(byId("legend").clientWidth, Math.max(innerHeight - 290, 340));
    Object.assign(byId("map").style, { width: `${this.size[0]}px`, height: `${this.size[1]}px` });
    const context = grid.context(byId("cells"), this.size);
    grid.fill(context, layer.isImages ? () => "black" : coloring(layer, data.palettes));
    for (const unit of layer.isImages ? data.units : []) {
      const [[x, y], side] = [grid.centre(unit), 0.92 * grid.rowHeight];
      context.drawImage(data.image("units", unit), x - side / 2, y - side / 2, side, side);
    }
    if (data.clusters && byId("borders").checked) {
      const parts = (unit, other) =>
        other > unit && data.clusters.values[unit] !== data.clusters.values[other];
      grid.outline(
        context,
        data.units,
        parts,
        layer.isImages
          ? [["#e69f00", 2]]
          : [
              ["#ffffffaa", 3],
              ["#1c2430", 1.3],
            ],
      );
    }
    for (const [number, across, down, cells] of layer.middles ?? []) {
      grid.write(context, layer.classes[number], across, down, cells);
    }
    this.drawMarks();
  }

  drawMarks() {
    const { grid, selected, pointed } = this;
    const context = grid.context(byId("marks"), this.size);
    if (selected.size) {
      context.fillStyle = "#ffffff70";
      context.fillRect(0, 0, grid.width, grid.height);
      context.globalCompositeOperation = "destination-out";
      context.fillStyle = "black";
      for (const unit of selected) {
        context.beginPath();
        grid.trace(context, unit, 1 + 2 * context.pixel);
        context.fill();
      }
      context.globalCompositeOperation = "source-over";
      grid.outline(context, selected, (_, other) => !selected.has(other), [
        ["white", 5],
        ["#d0218a", 2.5],
      ]);
    }
    if (pointed >= 0)
      grid.outline(context, [pointed], () => true, [
        ["white", 4],
        ["black", 2],
      ]);
  }

  /** Of the selection or, without one, of the unit that is pointed at. */
  describe() {
    const { selected, pointed } = this;
    const shown = (this.shown = new UnitSet(
      this.data,
      this.grid,
      selected.size || pointed < 0 ? selected : [pointed],
    ));
    byId("selection").textContent = shown.name;
    byId("size").textContent = shown.size;
    byId("details").replaceChildren(...shown.details());
    byId("clear").disabled = !selected.size;
    byId("save").disabled = !(selected.size && shown.rows);
    const { cluster } = shown;
    [...byId("clusters").children].forEach(
      (button, number) => (button.ariaPressed = number === cluster),
    );
  }

  point(unit) {
    if (unit === this.pointed) return;
    this.pointed = unit;
    byId("pointed").textContent = unit < 0 ? "" : this.aboutUnit(unit);
    this.drawMarks();
    if (!this.selected.size) this.describe();
  }

  aboutUnit(unit) {
    const { name, values, classes, kind } = this.layer;
    const [row, column] = this.grid.place(unit);
    const value =
      values && (classes ? (classes[values[unit]] ?? "none") : format(values[unit], kind));
    return `Row ${row}, column ${column} · ${counted(this.data.hits[unit], "row")}${values ? ` · ${name}: ${value}` : ""}`;
  }

  select(units) {
    this.selected = new Set(units);
    this.drawMarks();
    this.describe();
  }

  selectClusterOf(unit) {
    const cluster = this.data.clusters?.values[unit];
    if (cluster >= 0) this.select(this.data.unitsOfCluster(cluster));
  }

  /** Select the unit that is pointed at, or unselect it. */
  toggle(keepsOthers) {
    const { selected, pointed } = this;
    const others = keepsOthers ? [...selected].filter((unit) => unit !== pointed) : [];
    const leaves = selected.has(pointed) && (keepsOthers || selected.size === 1);
    this.select(pointed < 0 || leaves ? others : [...others, pointed]);
  }

  position({ clientX, clientY }) {
    const box = byId("map").getBoundingClientRect();
    return [
      ((clientX - box.left) / box.width) * this.grid.width,
      ((clientY - box.top) / box.height) * this.grid.height,
    ];
  }

  press(event) {
    if (event.button) return;
    const adds = event.shiftKey || event.ctrlKey || event.metaKey;
    const start = this.position(event);
    byId("map").setPointerCapture(event.pointerId);
    this.point(this.grid.unitAt(...start));
    this.drag = { start, first: this.pointed, kept: adds ? [...this.selected] : [] };
    this.toggle(adds);
  }

  move(event) {
    const [here, { drag, grid }, before] = [this.position(event), this, this.pointed];
    this.point(grid.unitAt(...here));
    if (!drag || (this.pointed === before && before >= 0)) return;
    // A rectangle takes the units whose cells it reaches into.
    const reaches = (centre, axis) =>
      Math.abs(centre - (here[axis] + drag.start[axis]) / 2) <
      Math.abs(here[axis] - drag.start[axis]) / 2 + 0.45;
    const inside = this.data.units.filter((unit) => grid.centre(unit).every(reaches));
    this.select([...drag.kept, ...inside, drag.first, this.pointed].filter((unit) => unit >= 0));
  }

  key(event) {
    const { grid, pointed } = this;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) {
      const step = pointed < 0 ? [0, 0] : ARROWS[event.key];
      const inside = (place, axis) =>
        Math.min(Math.max(place + step[axis], 0), [grid.m, grid.n][axis] - 1);
      const [row, column] = grid.place(Math.max(pointed, 0)).map(inside);
      this.point(row * grid.n + column);
      if (event.shiftKey) this.select([...this.selected, Math.max(pointed, 0), this.pointed]);
    } else if (event.key === "Enter" || event.key === " ") this.toggle(event.shiftKey);
    else if (event.key.toLowerCase() === "c") this.selectClusterOf(pointed);
    else if (event.key === "Escape") this.select([]);
    else return;
    event.preventDefault();
  }

  save() {
    const href = URL.createObjectURL(new Blob([this.shown.csv()], { type: "text/csv" }));
    element("a", { href, download: "selection.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
}
