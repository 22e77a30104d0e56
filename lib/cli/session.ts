import { Client } from '../engine/client.js';
import { createSource, storedShardCount, type StoreOptions } from '../engine/create-source.js';
import { parseClientOptions } from '../engine/options.js';
import { ScheduleManager } from '../engine/schedule-manager.js';
import { show } from '../schedule/input/validation.js';
import {
  describeClient,
  type RedisConnection,
  toTemplate,
} from '../source/redis/connection-options.js';
import { type ConnectionFlags, connectionOf } from './connection.js';
import { inOurTerms, Misuse } from './failure.js';
import { type Streams, Terminal } from './terminal.js';

/** The options that every command takes. */
export interface GlobalOptions extends ConnectionFlags {
  prefix?: string;
  json?: boolean;
  yes?: boolean;
}

export interface Surroundings extends Streams {
  readonly env: Readonly<Record<string, string | undefined>>;
}

/** What one call of the command line works with: its options, its terminal and its store. */
export class Session {
  readonly terminal: Terminal;
  /** Kept, since a file such as `<(vault read …)` can be read only once. */
  private connection?: RedisConnection;
  private connected?: Client;

  constructor(
    private readonly surroundings: Surroundings,
    readonly options: GlobalOptions,
  ) {
    this.terminal = new Terminal(surroundings, () => options.json === true);
  }

  parseOptions(prefix = this.options.prefix): ReturnType<typeof parseClientOptions> {
    const connection = (this.connection ??= connectionOf(
      this.options,
      this.surroundings.env.REDIS_URL,
    ));
    if (prefix === undefined) throw new Misuse("Give the application's prefix as --prefix.");
    return parseClientOptions({ connection, prefix });
  }

  /** Rejects for a prefix that holds nothing, which is far more often mistyped than new. */
  async client(): Promise<Client> {
    if (this.connected) return this.connected;
    const { store, settings } = this.parseOptions();
    const shards = await storedShardCount(store);
    if (shards === undefined) {
      throw new Error(
        `Nothing is stored under ${placeOf(store)}. Check --prefix, and the database in the URL. If the application's client has a keyPrefix, add ?keyPrefix=… to the URL.`,
      );
    }
    const note = (message: string): void => this.terminal.note(`warning: ${inOurTerms(message)}`);
    const log = { log: note, warn: note, error: note };
    const source = createSource({ ...store, shards });
    return (this.connected = await Client.connect({ source, settings, log }));
  }

  async schedules(): Promise<ScheduleManager> {
    return new ScheduleManager(await this.client());
  }

  /** Rejects unless the user agrees. `action` is a question without its place and its mark. */
  async confirm(action: string | (() => Promise<string>)): Promise<void> {
    if (this.options.yes) return;
    if (!this.terminal.canAsk) {
      throw new Misuse('This cannot be undone, and there is no terminal to ask on. Add --yes.');
    }
    const what = typeof action === 'string' ? action : await action();
    const question = `${what}, under ${placeOf(this.parseOptions().store)}?`;
    if (!(await this.terminal.ask(question))) throw new Error('Nothing was changed.');
  }

  async close(): Promise<void> {
    await this.connected?.close();
  }
}

function placeOf({ prefix, connection }: StoreOptions): string {
  return `the prefix ${show(prefix)} in ${describeClient(toTemplate(connection))}`;
}
