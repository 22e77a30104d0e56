/** Also the longest that a lost wake-up can delay what a respite leaves out. */
const LONGEST_MS = 100;

/**
 * The span after a whole poll in which others may leave out the decorated schedules, since none of
 * them is due. Times are the store's, and its clock may be set back.
 */
export class Respite {
  private from = Infinity;
  private until = -Infinity;
  private isTaken = false;
  private isOwed = false;

  /** Whether a poll that `wants` to may leave them out. If not, it is a whole one. */
  take(now: number, wants: boolean): boolean {
    this.isTaken = wants && this.from <= now && now < this.until;
    if (!this.isTaken) [this.from, this.until] = [now, this.isOwed ? 0 : now + LONGEST_MS];
    return this.isTaken;
  }

  /**
   * Takes a whole poll's reply. While one of them waits for a slot no span begins, since a poll that
   * left it out would take that slot.
   */
  follow(isOwed: boolean, wakeAt: number): void {
    this.isOwed = isOwed;
    this.endBy(isOwed ? 0 : wakeAt);
  }

  endBy(due: number): void {
    this.until = Math.min(this.until, due);
  }

  /** When a whole poll must follow one that left them out. */
  wakeAt(now: number): number {
    return !this.isTaken ? Infinity : now < this.from ? 0 : this.until;
  }
}
