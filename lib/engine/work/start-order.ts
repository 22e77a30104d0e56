import type { Claim } from '../../source/poll.types.js';
import type { ServedHandler } from './served-handler.js';

export interface Ranked {
  readonly claim: Claim;
  readonly handler: ServedHandler;
  readonly priority: number;
}

/** One poll's claims with their handlers: by priority, then by due time, then by id. */
export function inStartOrder(
  claims: readonly Claim[],
  handlerNamed: (name: string) => ServedHandler,
): Ranked[] {
  let handler: ServedHandler | undefined;
  const ranked = claims.map((claim) => {
    if (handler?.name !== claim.handler) handler = handlerNamed(claim.handler);
    return { claim, handler, priority: claim.definition.policy.priority ?? handler.usual.priority };
  });
  return ranked.sort(compare);
}

function compare({ claim: a, priority }: Ranked, { claim: b, priority: other }: Ranked): number {
  return other - priority || a.entry.due - b.entry.due || (a.id > b.id ? 1 : -Number(a.id < b.id));
}
