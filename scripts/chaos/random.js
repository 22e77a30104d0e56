const MODULUS = 2 ** 31 - 1;

/** A Lehmer generator: the same seed gives the same numbers. */
export class Random {
  #state;

  /** @param {number} seed */
  constructor(seed) {
    this.#state = (seed % (MODULUS - 1)) + 1;
    // The first number of a small seed is always small.
    this.between(0, 1);
  }

  /**
   * @param {number} least
   * @param {number} most
   * @returns {number} A whole number, both ends included.
   */
  between(least, most) {
    this.#state = (this.#state * 48_271) % MODULUS;
    return least + Math.floor((this.#state / MODULUS) * (most - least + 1));
  }

  /**
   * @template T
   * @param {readonly T[]} items
   * @returns {T[]}
   */
  shuffled(items) {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0]);
  }
}
