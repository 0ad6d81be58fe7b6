// Numbers as people read them.

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const MOST_DECIMALS = 8;

/** @param {number} number */
export const count = (number) => whole.format(Math.max(number, 0));
/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
/** @param {number} number @param {number} low @param {number} high */
export const clamp = (number, low, high) => Math.min(Math.max(number, low), high);
/** @param {string} text */
export const capital = (text) => text.replace(/^./, (c) => c.toUpperCase());
/** @param {string} text */
export const sentence = (text) => capital(text).replace(/\.?$/, ".");

/** @param {number} number @param {Intl.NumberFormatOptions} options */
const written = (number, options) =>
  number.toLocaleString("en-US", { ...options, signDisplay: "negative" }).replace("-", "−");
/** @param {number} number @param {number} digits */
const amount = (number, digits) =>
  written(number, { minimumFractionDigits: digits, maximumFractionDigits: digits });
/** @param {number} number */
export const rough = (number) => written(number, { maximumSignificantDigits: 2 });

/**
 * Rounded up, after the error of summing floats, so that no cost is understated.
 * @param {number} cost
 */
export const epsilon = (cost) =>
  written(Number(cost.toPrecision(14)), { maximumSignificantDigits: 4, roundingMode: "ceil" });

/**
 * As someone wrote it. A logarithmic edge, which nobody did, is shortened.
 * @param {number} number
 */
function exact(number) {
  const typed = Number(number.toPrecision(9)) === Number(number.toPrecision(13));
  return written(number, { maximumSignificantDigits: typed ? 9 : 4 });
}

/**
 * The decimals that an interval of this width supports, or as many more as are `enough`.
 * @param {number} width @param {(round: (number: number) => number) => boolean} enough
 */
function decimals(width, enough) {
  let digits = width > 0 ? clamp(Math.ceil(-Math.log10(width / 3)), 0, MOST_DECIMALS) : 2;
  while (digits < MOST_DECIMALS && !enough((number) => Number(number.toFixed(digits)))) digits++;
  return digits;
}

/** @type {(scale: number, suffix: string, width?: number) => Unit} */
function scaled(scale, suffix, width) {
  const isShare = suffix === "%";
  /** Rounding neither closes a range nor moves a real one onto zero. @param {Point} point */
  function write(point) {
    const [estimate, low, high] = [point.estimate, point.low, point.high].map((n) => scale * n);
    const clear = point.faint === false && (low > 0 || high < 0);
    // A real share's range may begin at a single report, which is not worth more decimals.
    const nonzero = clear ? [estimate, high, ...(isShare ? [] : [low])] : [];
    const digits = decimals(
      width ? scale * width : high - low,
      (round) => low === high || (round(low) < round(high) && nonzero.every(round)),
    );
    const tiny = clear && !Number(low.toFixed(digits));
    const from = tiny ? `<${amount(10 ** -digits, digits)}` : amount(low, digits);
    return [amount(estimate, digits), `${from} to ${amount(high, digits)}`];
  }
  return {
    isShare,
    over(points) {
      const widths = points.flatMap((point) => (point ? [point.high - point.low] : []));
      return scaled(scale, suffix, widths.sort((a, b) => a - b)[widths.length >> 1]);
    },
    figure: (point) => (write(point)[0] + suffix).replace(/^(−?1 point)s$/, "$1"),
    range: (point) => write(point)[1] + suffix,
    tick: (number) => exact(scale * number) + suffix,
  };
}

export const SHARE = scaled(100, "%");
export const POINTS = scaled(100, " points");
export const PLAIN = scaled(1, "");

/** Large numbers of things, with no more digits than the range supports. @type {Unit} */
export const COUNT = {
  figure: (point) => rounded(point.estimate, point),
  range: (point) => `${rounded(point.low, point)} to ${rounded(point.high, point)}`,
  tick: (number) => written(number, { notation: "compact", maximumSignificantDigits: 3 }),
  over: () => COUNT,
};

/** @param {number} number @param {Point} point */
function rounded(number, { low, high }) {
  const step = 10 ** Math.max(Math.floor(Math.log10((high - low) / 3)), 0);
  return count(Math.round(number / step) * step);
}

/** From one edge of a histogram to another. Either may be open. @param {(number | null)[]} edges */
export function between(...edges) {
  const [low, high] = edges.map((edge) => edge !== null && Number.isFinite(edge) && exact(edge));
  if (!low) return high ? `under ${high}` : "anything";
  return high ? `${low} to ${high}` : `${low} or more`;
}

/** @param {Point} point */
export const isUnknown = ({ low, high }) => low === -Infinity && high === Infinity;

/** @type {Unit} */
export const QUANTILE = {
  figure(point) {
    const { estimate, low, high, outside } = point;
    if (isUnknown(point)) return "Unclear";
    if (outside) return outside === "below" ? between(null, estimate) : between(estimate, null);
    const width = Number.isFinite(high - low) ? high - low : Math.abs(estimate) / 3;
    // The range is of edges, which are written in full, so rounding must not leave it.
    const digits = decimals(width, (round) => {
      const shown = round(estimate);
      return low <= shown && shown <= high && (shown !== 0 || point.faint !== false);
    });
    return amount(estimate, digits);
  },
  range: ({ low, high }) => between(low, high),
  tick: PLAIN.tick,
  over: () => QUANTILE,
};

/**
 * The unit goes after the last number: "30 ms or more".
 * @param {string} text @param {string?} [unit]
 */
export const named = (text, unit) => (unit ? text.replace(/\d(?=\D*$)/, `$& ${unit}`) : text);

/**
 * Names a metric's unit, for which an axis has no room.
 * @type {(plain: Unit, unit?: string?) => Unit}
 */
export const inUnit = (plain, unit) => ({
  figure: (point) => named(plain.figure(point), unit),
  range: (point) => named(plain.range(point), unit),
  tick: plain.tick,
  over: (points) => inUnit(plain.over(points), unit),
});

/** @param {Unit} unit @param {Point} point */
export const withRange = (unit, point) => `${unit.figure(point)}, likely ${unit.range(point)}`;
