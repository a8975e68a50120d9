/** Words after the one that counts, as in `passwordHash` or `DB_PASSWORD_2`. */
const TRAILER = /(?: (?:\d+|old|new|value|hash|base|b|plain|text|txt|data|string|encoded))+$/;

const CREDENTIAL = new RegExp(
  `(?:${[
    "passwords?|passwd|passphrase|token",
    "\\b(?:pw|pass|(?:pg|db|admin|root|user|require)pass|masterauth|psk|authorization)|pwd|\\bredis auth",
    "\\bpass(?:wor)?d (?:prod(?:uction)?|stag(?:e|ing)|dev|test|admin|root|user|db|primary|secondary|replica|ro|rw)",
    "(?:secret|private|access|api|app|license|encryption|signing|master|account|shared|auth) ?keys?",
    "(?:client|jwt|session|cookie|shared|hmac|signing|consumer) ?secret",
  ].join("|")})$`,
);

/** These hold a credential or a Secret's name, and only the value tells which. */
const EITHER = /\b(?:secret|credentials?)$|^auth$/;

/** `existingSecretKey` and `passwordSecretKey` name a key of a Secret, and nginx's `proxy_pass` an address. */
const HARMLESS_NAME = /^checksum |\bexisting |(?:password|token) secret key$|^(?:proxy|fastcgi|uwsgi|grpc) pass$/;

/** Switches, references to variables, and paths. */
const HARMLESS_VALUE = [
  /^(?:true|false|yes|no|on|off|null|none|required|optional|enabled|disabled|string|""|''|~|)$/i,
  /^(?:Bearer |Basic )?(?:\$\(\w+\)|\$\{[\w.]+\}|\$[A-Z_]+|\{\{[^{}]*\}\})$/,
  /^\/(?:etc|var|run|opt|home|mnt|tmp|usr|app|data|config|vault|secrets?|certs?|tls)(?:\/[\w.-]+)*$/,
];

const OBJECT_NAME = /^[a-z\d][a-z\d.-]*(?:\/[a-z\d.-]+)?$/;
const RANDOM = /^(?=.*\d)[a-z\d]{16,}$/;
const MAX_NAME_LENGTH = 320;

/** `adminPassword`, `DB_PASSWORD` and `--db.password` all end in ` password`. */
function wordsOf(name: string): string {
  return name
    .slice(-MAX_NAME_LENGTH)
    .replace(/(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]|\d)/g, " ")
    .replace(/[^a-z\d]+/gi, " ")
    .trim()
    .toLowerCase()
    .replace(TRAILER, "");
}

/** Part of every name that may be a credential's. Most names and texts fail this, and need no closer look. */
export const SIGN_OF_CREDENTIAL = /pass|pw|psk|token|secret|key|credential|auth/i;

export function isHarmlessValue(value: string): boolean {
  return value.length <= MAX_NAME_LENGTH && HARMLESS_VALUE.some((pattern) => pattern.test(value));
}

export function mayNameCredential(name: string): boolean {
  if (!SIGN_OF_CREDENTIAL.test(name)) return false;
  const words = wordsOf(name);
  return (CREDENTIAL.test(words) || EITHER.test(words)) && !HARMLESS_NAME.test(words);
}

/** Whether a field, variable or flag of this name is plainly a credential when it has this value. */
export function isCredential(name: string, value: string): boolean {
  if (!mayNameCredential(name) || isHarmlessValue(value)) return false;
  // Docker's `auth` is a login in base64. Elsewhere it names a method.
  if (name === "auth") return /^[\w+/]{4,}=*$/.test(value) && Buffer.from(value, "base64").toString().includes(":");
  return CREDENTIAL.test(wordsOf(name)) || !OBJECT_NAME.test(value) || RANDOM.test(value);
}
