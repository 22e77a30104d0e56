import { FIRST_WRITE_ARG, WRITE } from '../lua/write.lua.js';
import { defineShardScript } from '../script.js';

/** Takes import markers, and moves them to a set that lapses a day after its last addition. */
export const expireMarkersScript = defineShardScript(String.raw`${WRITE}
allowWhenFull()
local lapsing = BASE .. 'imported:lapsing'
for index = ${FIRST_WRITE_ARG}, #ARGV do call('SMOVE', BASE .. 'imported', lapsing, ARGV[index]) end
call('PEXPIRE', lapsing, 86400000)
return finish('')
`);
