import { createHash } from 'node:crypto';
import { PRELUDE } from './lua/prelude.lua.js';

export interface Script {
  readonly source: string;
  readonly sha: string;
}

export function defineScript(source: string): Script {
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}

/** A script on one shard's keys. Its own arguments begin at ARGV[3]; it ends with `reply`. */
export function defineShardScript(lua: string): Script {
  return defineScript(PRELUDE + lua);
}
