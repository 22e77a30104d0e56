/** What `migrateFrom` takes. Make one with a function of `nestjs-redis-schedule/migrate`. */
export interface Importer {
  readonly name: string;
  /** Only the module calls this. */
  readonly read: (context: never) => unknown;
}
