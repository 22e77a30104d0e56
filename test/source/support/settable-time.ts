import { withScriptTime } from '../../../scripts/redis/script-time.js';

/** A client whose scripts read the time from the key `seconds`. */
export const withSettableTime = (url: string) =>
  withScriptTime(url, "{ call('GET', 'seconds'), '0' }");
