/** A Redis URL, or `'memory'` to try the sample without a server. */
export function redisUrl(): string {
  return process.env.REDIS_URL || 'memory';
}

export function port(): number {
  return Number(process.env.PORT || 3000);
}
