/** A value's place in a `Chain`. */
export class Link<Value> {
  before: Link<Value> = this;
  after: Link<Value> = this;

  constructor(readonly value: Value) {}

  get isLinked(): boolean {
    return this.after !== this;
  }
}

/**
 * Values in the order of their adding, for those that come and go by the thousand. In V8 each table
 * that a `Set` or `Map` has outgrown keeps its values and points to the next. Once one of them is in
 * the old heap, all later values outlive their deletion until a full collection.
 */
export class Chain<Value> implements Iterable<Value> {
  size = 0;
  private readonly ends = new Link(undefined as Value);

  add(value: Value): Link<Value> {
    const link = new Link(value);
    link.before = this.ends.before;
    link.after = this.ends;
    link.before.after = link.after.before = link;
    this.size++;
    return link;
  }

  /** Returns whether it was still there. */
  delete(link: Link<Value>): boolean {
    if (!link.isLinked) return false;
    link.before.after = link.after;
    link.after.before = link.before;
    link.before = link.after = link;
    this.size--;
    return true;
  }

  /** Of those that are there at its start, it passes over any that are deleted before their turn. */
  *[Symbol.iterator](): Iterator<Value> {
    const links: Link<Value>[] = [];
    for (let link = this.ends.after; link !== this.ends; link = link.after) links.push(link);
    for (const link of links) if (link.isLinked) yield link.value;
  }
}
