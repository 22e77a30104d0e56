export { until } from '../../scripts/support/until.js';
