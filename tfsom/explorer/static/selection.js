// What is said of a set of units: on the page, and as CSV.

const SHOWN_EFFECTS = 6;
const SHOWN_ROWS = 3;
const SHOWN_IMAGES = 6;
const LONGEST_BAR = 3; // in standard deviations

class UnitSet {
  constructor(data, grid, units) {
    Object.assign(this, { data, grid, units: new Set(units), rows: data.rows(units) });
  }

  /** The cluster that is exactly these units, or -1. */
  get cluster() {
    const number = this.data.clusters?.values[[...this.units][0]] ?? -1;
    const own = number < 0 ? [] : this.data.unitsOfCluster(number);
    return own.length === this.units.size && own.every((unit) => this.units.has(unit))
      ? number
      : -1;
  }

  get name() {
    const { cluster, units } = this;
    if (cluster >= 0) return `Cluster ${this.data.clusters.classes[cluster]}`;
    if (units.size !== 1) return units.size ? counted(units.size, "unit") : "Nothing selected";
    const [row, column] = this.grid.place([...units][0]);
    return `Unit at row ${row}, column ${column}`;
  }

  get size() {
    const { data, rows, units } = this;
    if (!units.size) return "Point at the map, or pick a cluster.";
    if (!rows) return "No rows lie here.";
    const anomalies = data.anomalies
      ? ` · anomalies: ${format(sum(units, (unit) => data.anomalies[unit]))}`
      : "";
    return `${counted(rows, "row")}, ${format(rows / data.total, "category")} of all${anomalies}`;
  }

  details() {
    const { data, rows } = this;
    if (!rows) return [];
    const parts = [this.shares(data.clusters), this.shares(data.labels)];
    // For images, the rows themselves say more than single pixels do.
    const [effects, examples] = [this.effects(), data.examples ? this.examples() : []];
    return [
      ...parts,
      ...(data.images ? [...examples, ...effects] : [...effects, ...examples]),
    ].filter(Boolean);
  }

  shares(layer) {
    const pairs = layer ? this.data.shares(layer, this.units).slice(0, 5) : [];
    if (!pairs.length || (layer === this.data.clusters && this.cluster >= 0)) return null;
    const texts = pairs.map(([name, share]) =>
      share < 1 ? `${name} (${format(share, "category")})` : name,
    );
    return element("p", { className: "faint" }, `${layer.name} of its units: ${texts.join(", ")}`);
  }

  effects() {
    const telling = this.data
      .profile(this.units)
      .filter(({ strength }) => strength >= this.data.leastEffect)
      // A few wild values can move a mean to the other side of most of the rows.
      .filter(({ mean, others, effect }) => (mean - others) * effect > 0);
    const lines = telling.slice(0, SHOWN_EFFECTS).map(({ feature, mean, others, effect }) => {
      const length = 50 * Math.min(Math.abs(effect) / LONGEST_BAR, 1);
      const bar = element("i", {
        className: effect > 0 ? "higher" : "lower",
        style: `width: ${length}%`,
      });
      const difference = [
        (effect > 0 ? "+" : "−") + Math.abs(effect).toFixed(1),
        element("span", { className: "effect" }, bar),
      ];
      // Enough digits to show two of the difference.
      const needed = Math.floor(Math.log10(Math.abs(mean / (mean - others))) + 2.5);
      const digits = Math.min(Math.max(needed, 4), 12);
      return [
        breakable(feature.name),
        format(mean, feature.kind, digits),
        format(others, feature.kind, digits),
        difference,
      ];
    });
    const headings = ["Column", "Mean here", "Other rows", "Standard deviations apart"];
    const none = element("p", {}, "No column differs much from the other rows.");
    return [
      element("h3", {}, "What sets it apart"),
      lines.length ? table("effects", headings, lines) : none,
    ];
  }

  examples() {
    const show = (kind) => (this.data.images ? this.images(kind) : this.table(kind));
    return [
      element("h3", {}, "Typical rows"),
      show("typical"),
      element("h3", {}, "Oddest rows"),
      show("oddest"),
    ];
  }

  images(kind) {
    const { index, scores } = this.data.examples[kind];
    const images = this.data.examplesOf(kind, this.units, SHOWN_IMAGES).map((place) => {
      const title = `Row ${index[place]}, at a distance of ${scores[place]}`;
      return Object.assign(this.data.image(kind, place), { title, role: "img", ariaLabel: title });
    });
    return element("div", { className: `images ${kind}` }, images);
  }

  table(kind) {
    const { index, scores, odd, cells } = this.data.examples[kind];
    const lines = this.data
      .examplesOf(kind, this.units, SHOWN_ROWS)
      .map((place) => [
        index[place],
        ...(odd ? [format(scores[place]), odd[place]] : []),
        ...cells.map((column) => column[place]),
      ]);
    return table(
      `rows ${kind}`,
      ["Row", ...(odd ? ["Distance", "Odd in"] : []), ...this.data.columns],
      lines,
    );
  }

  csv() {
    const lines = this.data.profile(this.units).map(({ feature, mean, others, effect }) => {
      const value = (own) => (feature.kind === "time" ? isoTime(own) : Number(own.toPrecision(7)));
      return [feature.name, value(mean), value(others), Number(effect.toFixed(3))];
    });
    const headings = ["column", this.name, "other rows", "standard deviations apart"];
    return asCsv([headings, ["(rows)", this.rows, this.data.total - this.rows, NaN], ...lines]);
  }
}
