// The summary that Python made, and sums of its numbers over selected units.

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return bytes;
}

/** A copy with an array of numbers in place of each packed one. */
function unpacked(value) {
  if (Array.isArray(value)) return value.map(unpacked);
  if (value === null || typeof value !== "object") return value;
  if ("float32" in value) {
    return new Float64Array(new Float32Array(bytesOf(value.float32).buffer)).map(
      (own) => own + value.offset,
    );
  }
  return Object.fromEntries(Object.entries(value).map(([key, own]) => [key, unpacked(own)]));
}

function sum(units, term) {
  let total = 0;
  for (const unit of units) total += term(unit) || 0;
  return total;
}

class MapData {
  constructor(summary) {
    Object.assign(this, unpacked(summary));
    this.units = [...this.hits.keys()];
    this.total = this.rows(this.units);
    for (const feature of this.features) feature.totals = this.sums(feature, this.units);
    for (const kind of ["units", "typical", "oddest"]) {
      if (this.images?.[kind]) this.images[kind] = bytesOf(this.images[kind]);
    }
  }

  rows(units) {
    return sum(units, (unit) => this.hits[unit]);
  }

  unitsOfCluster(cluster) {
    return this.units.filter((unit) => this.clusters.values[unit] === cluster);
  }

  sums({ seen, means, scores }, units) {
    const weight = seen ?? this.hits;
    return {
      weight: sum(units, (unit) => weight[unit]),
      value: sum(units, (unit) => weight[unit] * means[unit]),
      score: sum(units, (unit) => weight[unit] * scores[unit]),
    };
  }

  /** Each feature's mean in the units and outside, and their difference in standard deviations. */
  profile(units) {
    const rows = this.rows(units);
    const lines = this.features.map((feature) => {
      const [own, all] = [this.sums(feature, units), feature.totals];
      const rest = all.weight - own.weight > 1e-9 * all.weight ? all.weight - own.weight : NaN;
      const effect = own.score / own.weight - (all.score - own.score) / rest;
      // A column that only a few of the rows have says little of them.
      const strength = Math.abs(effect) * Math.sqrt(own.weight / rows) || 0;
      const [mean, others] = [own.value / own.weight, (all.value - own.value) / rest];
      return { feature, mean, others, effect, strength };
    });
    return lines.sort((a, b) => b.strength - a.strength);
  }

  /** [name, share of the rows] for the classes of a layer that the units have, largest first. */
  shares(layer, units) {
    const [rows, total] = [layer.classes.map(() => 0), this.rows(units)];
    for (const unit of units)
      if (layer.values[unit] >= 0) rows[layer.values[unit]] += this.hits[unit];
    const pairs = layer.classes.map((name, number) => [name, rows[number] / total]);
    return pairs.filter(([, share]) => share > 0).sort((a, b) => b[1] - a[1]);
  }

  /** Places in a list of examples: the farthest rows, or the nearest ones of the fullest units. */
  examplesOf(kind, selected, count) {
    const { units, scores } = this.examples[kind];
    const rank = (place) => place - units.indexOf(units[place], Math.max(place - 9, 0));
    const farthest = (a, b) => scores[b] - scores[a];
    const fullest = (a, b) => rank(a) - rank(b) || this.hits[units[b]] - this.hits[units[a]];
    const places = [...units.keys()].filter((place) => selected.has(units[place]));
    return places.sort(kind === "oddest" ? farthest : fullest).slice(0, count);
  }

  /** An image of the "units" or of a list of examples, as a canvas of its own size. */
  image(kind, place) {
    const { width, height, channels, [kind]: bytes } = this.images;
    const pixels = new ImageData(width, height);
    const start = place * width * height * channels;
    for (let at = 0; at < pixels.data.length; at++) {
      pixels.data[at] =
        at % 4 === 3 ? 255 : bytes[start + (at >> 2) * channels + ((at % 4) % channels)];
    }
    const canvas = element("canvas", { width, height });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  }
}
