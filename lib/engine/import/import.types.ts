import type { ScheduleSource } from '../../source/schedule.source.js';
import type { Put, StoredDeadLetter } from '../../source/store.types.js';
import type { EngineSettings } from '../engine.types.js';
import type { Reporter } from '../reporter.js';
import type { Importer } from './importer.js';

export interface ImportContext {
  /** Where the schedules go. It is open. */
  readonly source: ScheduleSource;
  readonly settings: EngineSettings;
  readonly reporter: Reporter;
  readonly signal: AbortSignal;
  /** The names of this application's decorators, which no added schedule may take. */
  readonly declared: ReadonlySet<string>;
}

/** An `Importer` from the inside. */
export interface Reader extends Importer {
  readonly remove: boolean;
  /** Yields bounded pages, and may yield an entry twice. Each is dealt with before the next. */
  readonly read: (context: ImportContext) => AsyncIterable<readonly Found[]>;
}

export type Found = Movable | Refused;

export type Movable = OldEntry &
  (
    | {
        readonly put: Put;
        /** A declared schedule that was disabled in every replica. */
        readonly dormant?: true;
      }
    | { readonly letter: StoredDeadLetter }
  );

interface OldEntry {
  /** The id that it gets here. */
  readonly id: string;
  /** The same whenever, and by whomever, this version of the entry is read. */
  readonly marker: string;
  /** Takes this version out of the old place. */
  remove(): Promise<Departure>;
}

/**
 * `kept`: the old place still needs it. A `Found` is what stands there instead, and has the copy
 * here taken back. So it is only for an entry that will not have the same marker again.
 */
export type Departure = 'gone' | 'kept' | Found;

export interface Refused {
  readonly id: string;
  /** Whole sentences: the cause, and the remedy where there is one. */
  readonly problem: string;
}
