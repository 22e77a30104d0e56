import type { StoredDeadLetter } from '../store.types.js';

/** One-offs' letters and recurring schedules' apart, so that each kind has a cap of its own. */
export class MemoryDeadLetters {
  dropped = 0;
  private readonly oneOff = new Map<string, StoredDeadLetter>();
  private readonly recurring = new Map<string, StoredDeadLetter>();

  /** Returns the id of the oldest letter if it had to go. */
  add(letter: StoredDeadLetter, cap = Infinity): string | undefined {
    const letters = letter.recurring ? this.recurring : this.oneOff;
    if (letters.set(letter.id, letter).size <= cap) return undefined;
    const [oldest] = letters.keys();
    letters.delete(oldest);
    this.dropped++;
    return oldest;
  }

  get(id: string): StoredDeadLetter | undefined {
    return this.oneOff.get(id) ?? this.recurring.get(id);
  }

  remove(id: string): boolean {
    return this.oneOff.delete(id) || this.recurring.delete(id);
  }

  all(): StoredDeadLetter[] {
    return [...this.oneOff.values(), ...this.recurring.values()];
  }
}
