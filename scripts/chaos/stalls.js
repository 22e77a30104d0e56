import { setTimeout as sleep } from 'node:timers/promises';

const BEAT_MS = 100;
const STALL_MS = 400;

/**
 * Reports each time that this process, or what it probes, stands still. On a crowded machine that
 * can cost a replica its lease just as SIGSTOP does.
 *
 * @param {(from: number, to: number) => void} report
 * @param {() => unknown} [probe]
 * @returns {() => void} Stops watching.
 */
export function watchStalls(report, probe) {
  let watching = true;
  void (async () => {
    for (let last = Date.now(); watching;) {
      await probe?.();
      await sleep(BEAT_MS, undefined, { ref: false });
      const now = Date.now();
      if (now - last > STALL_MS) report(last, now);
      last = now;
    }
  })();
  return () => (watching = false);
}
