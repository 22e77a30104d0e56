/**
 * Remembers up to `limit` values. A full cache starts again: that keeps a hit to one lookup, and
 * deleting a large Map's oldest key over and over is slow in V8.
 */
export class BoundedCache<K, V> {
  private readonly values = new Map<K, V>();

  constructor(private readonly limit: number) {}

  /** Nothing is remembered when `make` throws. */
  get(key: K, make: (key: K) => V): V {
    const known = this.values.get(key);
    if (known !== undefined || this.values.has(key)) return known as V;

    const value = make(key);
    if (this.values.size >= this.limit) this.values.clear();
    this.values.set(key, value);
    return value;
  }
}
