/** FNV-1a over UTF-16 code units. Stored data depends on it, so it can never change. */
export function shardIndex(id: string, shards: number): number {
  if (shards === 1) return 0;
  let hash = 0x811c9dc5;
  for (let i = 0; i < id.length; i++) hash = Math.imul(hash ^ id.charCodeAt(i), 0x01000193);
  // The high bits are the well-mixed ones.
  return Math.floor(((hash >>> 0) / 2 ** 32) * shards);
}
