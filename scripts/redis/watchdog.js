import { spawn } from 'node:child_process';
import { once } from 'node:events';

const SCRIPT = `
while read -r line; do pid=$line; done
[ -z "$pid" ] || kill -9 "$pid"
rm -rf "$1"`;

/**
 * Starts a shell that kills a server and deletes its folder once this process is gone. It waits
 * for a pipe to close, because exit handlers run neither after SIGKILL nor inside jest.
 *
 * @param {string} dir
 * @returns {{ watch(pid: number | undefined): void, finish(): Promise<void> }}
 */
export function startWatchdog(dir) {
  const shell = spawn('/bin/sh', ['-c', SCRIPT, 'watchdog', dir], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  const exited = once(shell, 'exit');
  return {
    watch(pid) {
      shell.stdin.write(`${pid ?? ''}\n`);
    },
    async finish() {
      shell.stdin.end();
      await exited;
    },
  };
}
