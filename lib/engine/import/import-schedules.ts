import type { ScheduleSource } from '../../source/schedule.source.js';
import type { EngineSettings } from '../engine.types.js';
import type { Reporter } from '../reporter.js';
import type { Importer } from './importer.js';

export interface ImportContext {
  readonly source: ScheduleSource;
  readonly settings: EngineSettings;
  readonly reporter: Reporter;
  readonly signal: AbortSignal;
}

export async function importSchedules(
  importers: readonly Importer[],
  context: ImportContext,
): Promise<void> {
  for (const importer of importers) await importer.read(context as never);
}
