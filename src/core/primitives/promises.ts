/** `Promise.all` that waits for the rest after a failure, so that nothing still writes to what is cleaned up next. */
export async function allFinished<T extends readonly unknown[] | []>(
  promises: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
