import type { Settlement, SettlementResult } from '../../poll.types.js';
import { passedBy, tallyOf } from '../../settlement.js';
import { encodeDue, encodeState } from '../entry.codec.js';
import { Layout, NUMBER, REST, TEXT } from '../layout.js';
import { escapeText, itemsOf, US } from '../text.js';
import { kindOf } from './letters.lua.js';
import type { LuaModule } from './module.js';
import { Moves } from './moves.lua.js';
import { Schedules } from './schedules.lua.js';
import { Shortcuts } from './shortcuts.lua.js';

const SETTLEMENT = new Layout({
  move: '[a-zA-Z]+',
  id: TEXT,
  token: NUMBER,
  /** The counter that it raises by one. */
  tally: TEXT,
  /** Occurrences that the cadence passes over. */
  passed: TEXT,
  /** The entry that is filed: the held one again, or the next main one. */
  due: TEXT,
  state: TEXT,
  siding: TEXT,
  letterKind: TEXT,
  /** What `history` gets, and after a further separator the letter. Both are too long to match. */
  history: REST,
});

const COMPLETION = { move: "'complete'", token: 'token', tally: "'completed'" };

/** Applies the settlements that `pushSettlements` wrote. */
export const Settle: LuaModule = {
  name: 'Settle',
  needs: [Moves, Schedules, Shortcuts],
  lua: String.raw`
local parse = ${SETTLEMENT.luaParser()}

-- Reads the arguments from first on. Returns the results, and the ids of letters that were dropped.
local function all(first, replica, caps)
  local settlements, ids, positions, count, position = {}, {}, {}, 0, 0
  local function add(text, at)
    local settlement = parse(text)
    if settlement.letterKind ~= '' then
      local rest = settlement.history
      local cut = find(rest, US, 1, true)
      settlement.history, settlement.letter = string.sub(rest, 1, cut - 1), string.sub(rest, cut + 1)
    end
    count = count + 1
    settlements[count], ids[count], positions[count] = settlement, settlement.id, at
  end
  local function handBack(alike, i, token)
    local due, history = alike.dues and alike.dues[i] or '', alike.dues and alike.histories[i] or ''
    add(${SETTLEMENT.luaText({ ...COMPLETION, id: 'alike.ids[i]', due: 'due', history: 'history' })}, position + i - 1)
  end
  for index = first, #ARGV do
    -- An opening brace.
    if string.byte(ARGV[index]) == 123 then
      local alike = cjson.decode(ARGV[index])
      local shortcut = alike.dues and Shortcuts.goOn or Shortcuts.complete
      shortcut(alike, replica, handBack)
      position = position + #alike.ids
    else
      add(ARGV[index], position)
      position = position + 1
    end
  end

  local results, dropped = {}, {}
  if count > 0 then Schedules.prefetch(ids) end
  for i, settlement in ipairs(settlements) do
    local result = Moves.apply(settlement, caps, dropped)
    if result then results[#results + 1] = positions[i] .. ' ' .. result end
  end
  return results, dropped
end

return { all = all }
`,
};

/** Each settlement is one argument, but like completions of one handler share theirs. */
export function pushSettlements(args: string[], settlements: readonly Settlement[]): void {
  for (let start = 0, end = 1; start < settlements.length; start = end++) {
    const first = settlements[start];
    const kind = likenessOf(first);
    if (!kind) {
      args.push(encodeSettlement(first));
      continue;
    }
    for (; end < settlements.length; end++) {
      const other = settlements[end];
      if (other.hold.handler !== first.hold.handler || likenessOf(other) !== kind) break;
    }
    args.push(encodeAlike(settlements.slice(start, end) as Completion[]));
  }
}

type Completion = Settlement & { move: 'complete' };

/**
 * JSON, which both sides handle faster than as many arguments. Only cadences have `dues`. `tokens`
 * has `false` or nothing where a token is the one before.
 */
function encodeAlike(all: readonly Completion[]): string {
  const [{ hold, next }] = all;
  const hasGroups = !next && all.some((each) => each.hold.definition?.group !== undefined);
  const tokens: (string | false)[] = [];
  all.forEach(({ hold: { token } }, i) => {
    if (i > 0 && token === all[i - 1].hold.token) return;
    while (tokens.length < i) tokens.push(false);
    tokens.push(`${token}`);
  });
  return JSON.stringify({
    tokens,
    handler: escapeText(hold.handler),
    ids: all.map((each) => escapeText(each.hold.id)),
    groups: hasGroups
      ? all.map((each) => escapeText(each.hold.definition?.group ?? ''))
      : undefined,
    dues: next && all.map((each) => encodeDue(each.next!)),
    histories: next && all.map((each) => JSON.stringify(each.history)),
  });
}

/** Of a completion that leaves nothing, or a plain next entry. */
function likenessOf(settlement: Settlement): 'bare' | 'cadence' | undefined {
  if (settlement.move !== 'complete') return undefined;
  const { next, history, overlapped } = settlement;
  if (!next) return history || !settlement.hold.definition ? undefined : 'bare';
  // A shortcut would overtake the advance that made it a side entry, if they share a poll.
  if (settlement.hold.side) return undefined;
  return history && !overlapped && next.due !== null && encodeState(next) === ''
    ? 'cadence'
    : undefined;
}

function encodeSettlement(settlement: Settlement): string {
  const { move, hold } = settlement;
  const entry = 'entry' in settlement ? settlement.entry : 'next' in settlement && settlement.next;
  const history = 'history' in settlement && settlement.history;
  const letter = 'letter' in settlement && settlement.letter;
  return SETTLEMENT.encode({
    move,
    id: escapeText(hold.id),
    token: hold.token,
    tally: tallyOf(settlement),
    passed: passedBy(settlement) || undefined,
    due: entry ? encodeDue(entry) : '',
    state: entry ? encodeState(entry) : '',
    siding: move === 'leave' ? settlement.siding : '',
    letterKind: letter ? kindOf(letter) : '',
    history: (history ? JSON.stringify(history) : '') + (letter ? US + JSON.stringify(letter) : ''),
  });
}

export function decodeResults(text: string): Map<number, SettlementResult> {
  const results = new Map<number, SettlementResult>();
  for (const item of itemsOf(text)) {
    const [position, result] = item.split(' ');
    results.set(Number(position), result as SettlementResult);
  }
  return results;
}
