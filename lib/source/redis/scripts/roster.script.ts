import { FIRST_WRITE_ARG, WRITE } from '../lua/write.lua.js';
import { defineShardScript } from '../script.js';

/** Replies with the revision, and each replica's id and deadline. */
export const rosterScript = defineShardScript(String.raw`
return reply({ revision, call('ZRANGEBYSCORE', REPLICAS, '(0', '+inf', 'WITHSCORES') })
`);

/** Takes a revision and the ledger. Answers `.` if the revision still stood. */
export const saveLedgerScript = defineShardScript(String.raw`${WRITE}
allowWhenFull()
openStore()
if revision ~= tonumber(ARGV[${FIRST_WRITE_ARG}]) then return finish('!') end
call('SET', BASE .. 'declarations', ARGV[${FIRST_WRITE_ARG + 1}])
raiseRevision()
return finish('.')
`);
