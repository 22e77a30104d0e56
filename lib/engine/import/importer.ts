/** What `migrateFrom` takes. Make one with a function of `nestjs-redis-schedule/migrate`. */
export interface Importer {
  /** The old place, as the log names it. */
  readonly name: string;
  /** Only the module can call this. */
  readonly read: (context: never) => unknown;
}
