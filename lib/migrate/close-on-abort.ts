/**
 * Closes a connection at shutdown, so that a call to a silent server does not outlast the app.
 * Returns the function that closes it otherwise.
 */
export function closeOnAbort(connection: { close(): unknown }, signal: AbortSignal): () => void {
  const close = (): void => {
    signal.removeEventListener('abort', close);
    connection.close();
  };
  if (signal.aborted) close();
  else signal.addEventListener('abort', close);
  return close;
}
