import type { Found } from '../../engine/import/import.types.js';
import type { Shard } from '../../source/schedule.source.js';
import { markerOf } from '../mapping.js';

const PAGE = 50;

export async function* oldDeadLetters(shard: Shard): AsyncGenerator<Found[]> {
  let ids = await shard.deadLetterIds(PAGE);
  while (ids.length > 0) {
    yield (await Promise.all(ids.map((id) => readLetter(shard, id)))).flat();
    ids = await shard.deadLetterIds(PAGE, ids.at(-1));
  }
}

async function readLetter(shard: Shard, id: string): Promise<Found[]> {
  let letter;
  try {
    [letter] = await shard.readDeadLetters([id]);
  } catch (error) {
    if (error instanceof SyntaxError) return [{ id, problem: 'This dead letter is damaged.' }];
    throw error;
  }
  if (!letter) return [];
  const marker = markerOf('dead letter', id, letter.incarnation);
  const remove = (): Promise<'gone'> => shard.removeDeadLetter(id).then(() => 'gone');
  // The old incarnation means nothing here. A new one for each move gives the letter a new marker,
  // so that it survives being moved here, back, and here again.
  return [{ id, marker, letter: { ...letter, incarnation: marker }, remove }];
}
