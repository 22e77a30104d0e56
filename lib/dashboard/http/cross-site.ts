import type { IncomingHttpHeaders } from 'node:http';

/**
 * Goes only by headers that a page cannot set, since the application's CORS may let other sites
 * send any other, `X-Forwarded-Host` included. Browsers send `Sec-Fetch-Site` to HTTPS and
 * localhost only; elsewhere `Origin` comes with every change and every cross-origin script's read.
 */
export function isCrossSite(headers: IncomingHttpHeaders): boolean {
  const site = headers['sec-fetch-site'];
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  const { origin, host = headers[':authority'] } = headers;
  return origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === host);
}

/** Someone followed a link, as from an alert. The site that had the link cannot read the page. */
export function isNavigation(headers: IncomingHttpHeaders): boolean {
  return headers['sec-fetch-mode'] === 'navigate';
}

/** A form cannot set this header, even in a browser too old to say where the form was. */
export function isFromScript(headers: IncomingHttpHeaders): boolean {
  return headers['x-requested-with'] === 'dashboard';
}
