import type { Active, Runner } from './runner.js';
import type { Origin } from './work.types.js';

/** Tells a shard when no claim from before its latest pause is left to start here. */
export class PauseHearing {
  private latest?: number;
  private heard?: number;
  private earlier: Active[] = [];

  constructor(
    private readonly origin: Origin,
    private readonly runner: Runner,
  ) {}

  /** The stamp for the next poll. */
  get stamp(): number | undefined {
    if (this.heard === this.latest) return this.heard;
    this.earlier = this.earlier.filter((task) => this.isUnstarted(task));
    if (this.earlier.length === 0) this.heard = this.latest;
    return this.heard;
  }

  /** Call it before the reply's claims are accepted. Returns whether the pause is news. */
  follow(stamp: number | undefined): boolean {
    if (stamp === this.latest) return false;
    this.latest = stamp;
    this.earlier = [...this.runner.active].filter((task) => this.isUnstarted(task));
    return stamp !== undefined;
  }

  private isUnstarted(task: Active): boolean {
    return task.origin === this.origin && !task.run && task.link !== undefined;
  }
}
