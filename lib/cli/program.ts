import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { addDeadLetterCommands } from './commands/dead.js';
import { addDoctor } from './commands/doctor.js';
import { addPauseCommands } from './commands/pauses.js';
import { addPreview } from './commands/preview.js';
import { addReadingCommands } from './commands/reading.js';
import { addRunCommands } from './commands/runs.js';
import { addShow } from './commands/show.js';
import { addSteeringCommands } from './commands/steering.js';
import { addUpgrade } from './commands/upgrade.js';
import { withConnection } from './connection.js';
import { EXIT, exitCodeOf, messageOf, withoutSecrets } from './failure.js';
import { examples, PROGRAM } from './help.js';
import { Session, type Surroundings } from './session.js';

const manifest = createRequire(import.meta.url)(`${PROGRAM}/package.json`) as { version: string };

const EXIT_CODES = `
Exit codes:
  ${EXIT.done}  Done.
  ${EXIT.failed}  It failed, what it names does not exist, or you declined.
  ${EXIT.misused}  The command was called wrongly, and did nothing.`;

/** Resolves to the exit code. */
export async function runCommandLine(
  args: readonly string[],
  surroundings: Surroundings,
): Promise<number> {
  const program = new Command(PROGRAM);
  // Commander fills this object in as it parses.
  const session = new Session(surroundings, program.opts());
  const { terminal } = session;
  withConnection(program)
    .description("Inspect and steer an application's schedules.")
    .option('--prefix <prefix>', "the application's prefix")
    .option('--json', 'print the result as JSON')
    .option('-y, --yes', 'do not ask before what cannot be undone')
    .version(manifest.version, '--version', "print the package's version")
    .addHelpText(
      'after',
      examples(
        'doctor --url redis://localhost:6379',
        'doctor --url redis://sentinel-1:26379 --sentinel mymaster',
        'doctor --url rediss://redis:6379 --cacert ca.pem --cert me.pem --key me.key',
        'stats --prefix shop',
        'show reminder:42 --prefix shop --json',
        'dead retry --handler charge --spread 10m --prefix shop',
      ) + `\n${EXIT_CODES}`,
    )
    .exitOverride()
    .showHelpAfterError('Add --help for usage. An id that starts with "-" goes after "--".')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => surroundings.stdout.write(text),
      writeErr: (text) => surroundings.stderr.write(text),
      outputError: (text) => terminal.note(withoutSecrets(text).trim().replace(/\n\(/, ' (')),
    });
  addReadingCommands(program, session);
  addShow(program, session);
  addRunCommands(program, session);
  addPauseCommands(program, session);
  addSteeringCommands(program, session);
  addDeadLetterCommands(program, session);
  addPreview(program, session);
  addDoctor(program, session);
  addUpgrade(program, session);

  try {
    await program.parseAsync(args, { from: 'user' });
    return EXIT.done;
  } catch (error) {
    if (!(error instanceof CommanderError)) terminal.note(`error: ${messageOf(error)}`);
    return exitCodeOf(error);
  } finally {
    await session.close();
  }
}
