import type { Reporter } from '../reporter.js';

/** Work beside the polls, of which one round runs at a time. The next poll asks again if it failed. */
export class Chore {
  private current?: Promise<void>;

  constructor(
    private readonly doing: string,
    private readonly reporter: Reporter,
  ) {}

  get isBusy(): boolean {
    return this.current !== undefined;
  }

  run(work: () => Promise<unknown>): void {
    this.current ??= work()
      .then(
        () => {},
        (error) => this.reporter.fault(this.doing, error),
      )
      .finally(() => (this.current = undefined));
  }

  async finished(): Promise<void> {
    await this.current;
  }
}
