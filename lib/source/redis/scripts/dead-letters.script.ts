import type { StoredDeadLetter } from '../../store.types.js';
import { FIRST_WRITE_ARG, WRITE } from '../lua/write.lua.js';
import { defineShardScript } from '../script.js';

export function kindOf(letter: StoredDeadLetter): string {
  return letter.recurring ? 'recurring' : 'one-off';
}

/** Takes a letter's id. Answers `.` if it was there. */
export const removeDeadLetterScript = defineShardScript(String.raw`${WRITE}
allowWhenFull()
return finish(removeLetter(ARGV[${FIRST_WRITE_ARG}]) and '.' or '?')
`);

/** Takes a marker, and a letter's kind, id, handler and JSON. Answers `.` if it stored it. */
export const importDeadLetterScript = defineShardScript(String.raw`${WRITE}
newToken()
openStore()
local marker = ARGV[${FIRST_WRITE_ARG}]
if isMarked(marker) then return finish('i') end
call('SADD', BASE .. 'imported', marker)
storeLetter(unpack(ARGV, ${FIRST_WRITE_ARG + 1}))
return finish('.')
`);

/** Takes a limit and an exclusive upper bound. Replies with up to that many members of each kind. */
export const deadLetterIdsScript = defineShardScript(String.raw`
local function newest(kind)
  return call('ZREVRANGEBYLEX', BASE .. 'dead:' .. kind, ARGV[4], '-', 'LIMIT', 0, ARGV[3])
end
return reply({ newest('one-off'), newest('recurring') })
`);
