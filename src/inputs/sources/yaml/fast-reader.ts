import type { JsonObject } from "../../../core/primitives/json.js";
import { Cursor, type OnEntry, UNUSUAL } from "./cursor.js";
import { quotedEnd, quotedText, readBlockText, readPlain, resolved } from "./fast-scalars.js";
import { IDENTIFYING_KEYS } from "./repeats.js";

/** Far below the limit on nesting, which the full parser enforces. */
const DEEPEST = 64;
/** That of an item of a List within a List. */
const DEEPEST_OBJECT = 4;
/** Bounds the memory for the cursor's copy of the text. */
const LONGEST = 16_000_000;
const WORD = /\w[\w./-]*/y;

const isQuote = (character: string | undefined): boolean => character === '"' || character === "'";

/** The position of the colon, if the cursor is at a key; otherwise -1. */
function colonOfKey(cursor: Cursor): number {
  const end = isQuote(cursor.text[cursor.at]) ? quotedEnd(cursor) : cursor.plainStop();
  return cursor.isColon(end) && !cursor.isAtItem() ? end : -1;
}

function keyBefore(cursor: Cursor, colon: number): string {
  const written = cursor.textUpTo(colon);
  if (!isQuote(written[0])) return String(resolved(written));
  if (written.includes("\n")) throw UNUSUAL;
  return quotedText(cursor, colon);
}

/** Words and quoted texts in brackets. */
function readInlineList(cursor: Cursor): unknown[] {
  const { text } = cursor;
  const list: unknown[] = [];
  let end = cursor.at;
  do {
    end = cursor.at = WORD.lastIndex = cursor.afterSpaces(end + 1);
    if (text[end] !== "]") cursor.onEntry?.(list, list.length, end);
    if (isQuote(text[end])) list.push(quotedText(cursor, (end = quotedEnd(cursor))));
    else if (WORD.test(text)) list.push(resolved(cursor.textUpTo((end = WORD.lastIndex))));
    end = cursor.afterSpaces(end);
  } while (text[end] === "," && end > cursor.at);
  if (text[end] !== "]") throw UNUSUAL;
  cursor.endLine(end + 1);
  return list;
}

/** A value that holds no collection. */
function readLeaf(cursor: Cursor, outer: number): unknown {
  const { text, at } = cursor;
  switch (text.charAt(at)) {
    case "|":
    case ">":
      return readBlockText(cursor, outer);
    case '"':
    case "'": {
      const end = quotedEnd(cursor);
      const value = quotedText(cursor, end);
      cursor.endLine(end);
      return value;
    }
    case "[":
      return readInlineList(cursor);
    case "{":
      if (text[at + 1] !== "}") throw UNUSUAL;
      cursor.endLine(at + 2);
      return {};
    default:
      if (cursor.isAtItem()) throw UNUSUAL;
      return readPlain(cursor, outer);
  }
}

function readMap(cursor: Cursor, firstColon: number, depth: number): JsonObject {
  const map: JsonObject = {};
  const column = cursor.at - cursor.lineStart;
  for (let colon = firstColon; colon !== -1; colon = colonOfKey(cursor)) {
    const key = keyBefore(cursor, colon);
    if (key === "__proto__") break;
    // Two objects may have run together, which the full parser tells.
    if (depth <= DEEPEST_OBJECT && map[key] !== undefined && IDENTIFYING_KEYS.has(key)) break;
    cursor.onEntry?.(map, key, cursor.at);
    if (!cursor.moveOn(colon + 1)) map[key] = readLeaf(cursor, column);
    else if (cursor.indent > column) map[key] = readNode(cursor, column, depth);
    else map[key] = cursor.indent === column && cursor.isAtItem() ? readList(cursor, depth) : null;
    if (cursor.indent < column) return map;
    if (cursor.indent > column) break;
  }
  throw UNUSUAL;
}

function readList(cursor: Cursor, depth: number): unknown[] {
  const list: unknown[] = [];
  const column = cursor.at - cursor.lineStart;
  do {
    if (cursor.moveOn(cursor.at + 1) && cursor.indent <= column) throw UNUSUAL;
    cursor.onEntry?.(list, list.length, cursor.at);
    list.push(readNode(cursor, column, depth));
  } while (cursor.indent === column && cursor.isAtItem());
  if (cursor.indent > column) throw UNUSUAL;
  return list;
}

function readNode(cursor: Cursor, outer: number, depth: number): unknown {
  if (depth > DEEPEST) throw UNUSUAL;
  if (cursor.isAtItem()) return readList(cursor, depth + 1);
  const colon = colonOfKey(cursor);
  return colon === -1 ? readLeaf(cursor, outer) : readMap(cursor, colon, depth + 1);
}

/**
 * Reads a map in the block style that generators write, several times faster than the full parser and to the same value.
 * Anything else gives undefined, errors included: only the full parser refuses a text.
 */
export function readUsualYaml(text: string, onEntry?: OnEntry): JsonObject | undefined {
  if (!/^[\w"']/.test(text) || text.length > LONGEST) return undefined;
  try {
    const cursor = new Cursor(text, onEntry);
    return readMap(cursor, colonOfKey(cursor), 0);
  } catch (error) {
    if (error === UNUSUAL) return undefined;
    throw error;
  }
}
