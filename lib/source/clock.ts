/** Time and timers, so that tests can replace both. */
export interface Clock {
  /** Epoch milliseconds. Only a source may ask: everyone else goes by the source's time. */
  now(): number;
  /** Milliseconds that never step back, for measuring durations. */
  monotonic(): number;
  /**
   * Calls back once, and returns a function that cancels. A `background` timer is housekeeping,
   * which a virtual clock need not stop for.
   */
  after(ms: number, callback: () => void, background?: boolean): () => void;
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, callback) {
    let timer: NodeJS.Timeout;
    const arm = (left: number): void => {
      timer =
        left > LONGEST_TIMER
          ? setTimeout(arm, LONGEST_TIMER, left - LONGEST_TIMER)
          : setTimeout(callback, left);
    };
    arm(Math.max(0, Math.ceil(ms)));
    return () => clearTimeout(timer);
  },
};
