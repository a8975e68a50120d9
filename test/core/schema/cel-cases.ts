import { EMBEDDED, INT_OR_STRING, INTEGER, keyedBy, list, map, object, PRESERVE, SET } from "./schemas.js";

// Short strings and lists keep the rules within the server's estimate of their cost.
const text = (more = {}) => ({ type: "string", maxLength: 64, ...more });
const few = (items: object, more = {}) => list(items, { maxItems: 8, ...more });
const port = object({ name: text(), port: INTEGER }, { required: ["name"] });

/** Each field's schema and value. */
const FIELDS: Record<string, [object, unknown]> = {
  int: [INTEGER, 3],
  long: [INTEGER, 2n ** 63n - 1n],
  whole: [{ type: "number" }, 2],
  half: [{ type: "number" }, 0.5],
  flag: [{ type: "boolean" }, true],
  text: [text(), "héllo 😀 wörld"],
  absent: [text(), undefined],
  nothing: [text({ nullable: true }), null],
  count: [{ ...INT_OR_STRING, maxLength: 8 }, 5],
  percent: [{ ...INT_OR_STRING, maxLength: 8 }, "50%"],
  wait: [text({ format: "duration" }), "1h30m"],
  days: [text({ format: "duration" }), "2 days"],
  day: [text({ format: "date" }), "2024-02-29"],
  at: [text({ format: "date-time" }), "2024-02-29T23:30:15.25+01:00"],
  data: [text({ format: "byte" }), "aGVsbG8="],
  slashed: [text({ format: "byte" }), "Pz8/"],
  "a-b": [INTEGER, 1],
  "a.b": [INTEGER, 2],
  "a/b": [INTEGER, 3],
  a__b: [INTEGER, 4],
  namespace: [INTEGER, 5],
  ints: [few(INTEGER), [1, 2, 3]],
  none: [few(INTEGER), []],
  doubles: [few({ type: "number" }), [1, 2.5]],
  noDoubles: [few({ type: "number" }), []],
  holes: [few(text({ nullable: true })), ["a", null]],
  words: [few(text()), ["b", "a"]],
  set: [few(INTEGER, SET), [3, 1, 2]],
  wordSet: [few(text(), SET), ["a", "b"]],
  ports: [
    few(object({ of: few(port, keyedBy("name")) })),
    [
      {
        of: [
          { name: "a", port: 1 },
          { name: "b", port: 2 },
        ],
      },
      {
        of: [
          { name: "b", port: 2 },
          { name: "a", port: 1 },
        ],
      },
      { of: [{ name: "c" }, { name: "a", port: 9 }] },
    ],
  ],
  labels: [map(text({ nullable: true }), { maxProperties: 8 }), { "a-b": "x", c: "y", gone: null }],
  sizes: [map(INTEGER, { maxProperties: 8 }), { a: 1, b: 2 }],
  inner: [object({ name: text(), deeper: object({ n: INTEGER }) }), { name: "in" }],
  loose: [
    few(object({ n: INTEGER }, PRESERVE)),
    [
      { n: 1, z: 1 },
      { n: 1, z: 2 },
      { n: 1, z: 1 },
      { n: 1, y: 1 },
    ],
  ],
  dashed: [few(object({ "x-y": INTEGER })), [{ "x-y": 1 }, { "x-y": 1 }, { "x-y": 2 }]],
  nulls: [few(object({ n: { ...INTEGER, nullable: true } })), [{ n: null }, { n: null }, {}, { n: 1 }]],
  pod: [object({}, { ...EMBEDDED, ...PRESERVE }), { apiVersion: "v1", kind: "Pod", metadata: { name: "p" } }],
};

const column = (index: 0 | 1) => Object.fromEntries(Object.entries(FIELDS).map(([name, pair]) => [name, pair[index]]));
export const SELF_SCHEMA = object(column(0));
export const SELF = column(1);

const lines = (table: TemplateStringsArray) => table.raw[0]!.trim().split(/\n\s*/);

/** Rules that are true of `SELF`. */
export const HOLDING: Record<string, string[]> = {
  "typed values": lines`
    type(self.int) == int && self.int / 2 == 1
    type(self.whole) == double && self.whole / 4.0 == self.half
    self.long == 9223372036854775807 && self.long - 1 != self.long
    self.int > 2.5 && self.half < 1 && 1u < 2 && dyn(self.whole) == 2
    type(self.count) == int && type(self.percent) == string
    self.count == 5 && self.percent == '50%' && self.percent != 50
    self.wait == duration('90m') && self.days == duration('48h')
    self.day == timestamp('2024-02-29T00:00:00Z')
    self.at == timestamp('2024-02-29T22:30:15.25Z')
    self.data == b'hello' && string(self.data) == 'hello' && size(self.data) == 5
    [self.a__dash__b, self.a__dot__b, self.a__slash__b, self.a__underscores__b] == [1, 2, 3, 4]
    self.__namespace__ == 5 && self.namespace == 5
    has(self.text) && !has(self.absent) && !has(self.nothing)
    self.labels['a-b'] == 'x' && self.labels.c == 'y' && has(self.labels.c) && !has(self.labels.d)
    'gone' in self.labels && has(self.labels.gone) && size(self.labels) == 3 && !('a__dash__b' in self.labels)
    type(self.holes[1]) == null_type && dyn(self.holes[1]) == null
    self.sizes == {'b': 2, 'a': 1} && {'b': 2, 'a': 1} == self.sizes && self.sizes != {'a': 1, 'c': 2}
    self.pod.kind == 'Pod' && self.pod.apiVersion == 'v1' && self.pod.metadata.name == 'p'
    !has(self.pod.metadata.generateName)
    self.loose[0] == self.loose[2] && self.loose[0] != self.loose[1]
    self.loose[0] == self.loose[3]
    self.dashed[0] == self.dashed[1]
    self.dashed[0] != self.dashed[2]
    self.nulls[0] == self.nulls[1]
    self.nulls[0] != self.nulls[2] && self.nulls[0] != self.nulls[3]
    type(self.wait) == google.protobuf.Duration && type(self.at) == google.protobuf.Timestamp
    type(self.ints) == list && type(self.sizes) == map && type(type(1)) == type`,
  "sets and map lists": lines`
    self.set == [1, 2, 3] && self.set == self.ints && self.set != [1, 2, 4]
    self.ints != self.set && [1, 2, 3] != self.set
    self.set == [1, 1, 2]
    self.wordSet == self.words && self.words != self.wordSet
    (self.set + [2, 4]).size() == 4 && (self.set + [2, 4])[3] == 4 && self.set + [4] == [4, 3, 2, 1]
    self.ints + [3] == [1, 2, 3, 3]
    self.ports[0].of == self.ports[1].of && self.ports[0].of != self.ports[2].of
    (self.ports[0].of + self.ports[2].of).map(p, p.name) == ['a', 'b', 'c']
    (self.ports[0].of + self.ports[2].of)[0].port == 9`,
  operators: lines`
    -7 / 2 == -3 && -7 % 2 == -1 && 7u / 2u == 3u && 2 * 3 - 1 == 5 && -self.half == -0.5
    1.0 / 0.0 > 1e308 && 0.0 / 0.0 != 0.0 / 0.0
    'a' < 'b' && '\uffff' < '😀' && b'a' < b'b' && false < true && 'a' + 'b' == 'ab' && b'a' + b'b' == b'ab'
    self.absent == 'x' || true
    !(self.absent == 'x' && false)
    (self.flag ? 1 : 1 / (self.int - 3)) == 1
    2 in self.ints && !(4 in self.ints) && 'a' in self.sizes && 1 in {1: 2}
    {1: 'a'}[1] == 'a' && {true: 1}[true] == 1 && {'a': [1]}.a[0] == 1
    r'\d?' == '\\d?' && """a"?""" == 'a"?' && '\x41\101\u0041' == 'AAA' && 0x10 == 16 // a comment, with [? in it`,
  conversions: lines`
    int('-12') == -12 && int(2.9) == 2 && int(-2.9) == -2 && int(3u) == 3 && uint('3') == 3u && uint(2.5) == 2u
    double('1e3') == 1000.0 && double(2) == 2.0 && double('.5') == 0.5 && double('inf') > 1.0
    bool('T') && !bool('False') && bytes('é') == b'\xc3\xa9'
    [string(1), string(2u), string(true)] == ['1', '2', 'true']
    [string(2.0), string(0.5), string(123456.0), string(0.0001)] == ['2', '0.5', '123456', '0.0001']
    [string(1000000.0), string(0.00001), string(1.5e100)] == ['1e+06', '1e-05', '1.5e+100']`,
  time: lines`
    string(self.wait) == '5400s' && string(duration('-1.5s')) == '-1.5s' && string(duration('1ns')) == '0.000000001s'
    string(self.at) == '2024-02-29T23:30:15.25+01:00' && string(self.day) == '2024-02-29T00:00:00Z'
    int(self.day) == 1709164800 && timestamp(1709164800) == self.day
    int(duration('1s')) == 1000000000
    self.at - self.day == duration('22h30m15.25s') && self.day + duration('24h') > self.at && self.at - self.wait < self.at
    [self.wait.getHours(), self.wait.getMinutes(), self.wait.getSeconds()] == [1, 90, 5400]
    duration('1.5s').getMilliseconds() == 1500
    [self.at.getFullYear(), self.at.getMonth(), self.at.getDate(), self.at.getDayOfMonth()] == [2024, 1, 29, 28]
    [self.at.getDayOfWeek(), self.at.getDayOfYear(), self.at.getHours(), self.at.getMinutes()] == [4, 59, 22, 30]
    [self.at.getSeconds(), self.at.getMilliseconds()] == [15, 250]
    self.at.getHours('+02:00') == 0 && self.at.getMinutes('-00:45') == 45 && self.at.getHours('UTC') == 22`,
  macros: lines`
    self.ints.all(n, n > 0) && self.ints.exists(n, n == 2) && self.ints.exists_one(n, n > 2) && self.none.all(n, false)
    self.ints.map(n, n * 2) == [2, 4, 6] && self.ints.map(n, n > 1, n * 2) == [4, 6] && self.ints.filter(n, n != 2) == [1, 3]
    self.sizes.all(k, self.sizes[k] > 0) && self.sizes.filter(k, k == 'a') == ['a']
    self.ints.exists(n, 1 / (n - 1) == 1) && !self.ints.all(n, 1 / (n - 1) == 5)
    self.ints.all(n, self.ints.exists(m, m == n) && [9].all(n, n == 9) && n < 4)
    [1].all(self, self == 1) && self.ports.all(p, p.of.exists(q, has(q.port) && [has(q.name)][0]))
    self.ints.all(i, n, n == i + 1) && self.sizes.exists(k, v, k == 'b' && v == 2) && self.ints.existsOne(i, n, i == 0)
    self.ints.transformList(i, n, i * n) == [0, 2, 6] && self.ints.transformList(i, n, i > 0, n) == [2, 3]
    self.sizes.transformMap(k, v, v + 1) == {'a': 2, 'b': 3} && self.ints.transformMap(i, n, n > 2, n) == {2: 3}
    self.sizes.transformMapEntry(k, v, {v: k}) == {1: 'a', 2: 'b'}`,
  optionals: lines`
    self.?absent.orValue('x') == 'x' && self.?int.orValue(0) == 3 && !self.?nothing.hasValue()
    self.?inner.name == optional.of('in') && self.?inner.deeper.n == optional.none() && self.inner.?deeper.?n.orValue(7) == 7
    has(self.?inner.name) && !has(self.?inner.deeper.n)
    self.sizes[?'a'].value() == 1 && !self.sizes[?'z'].hasValue() && !self.ints[?9].hasValue() && self.?ints[0].value() == 1
    self.ints[?self.flag ? 0 : 1].value() == 1 && (self.flag ?.5 : 1.0) == 0.5
    [?self.?absent, ?self.?inner.name, 'z'] == ['in', 'z'] && {?'a': self.?absent, ?'b': self.?inner.name} == {'b': 'in'}
    self.?absent.or(self.?inner.name).value() == 'in' && self.?int.orValue(1 / (self.int - 3)) == 3
    self.?int.optMap(n, n + 1).value() == 4 && !self.?absent.optMap(s, s.size()).hasValue()
    self.?inner.optFlatMap(i, i.?name).value() == 'in'
    !optional.ofNonZeroValue('').hasValue() && !optional.ofNonZeroValue([]).hasValue() && optional.ofNonZeroValue(1).hasValue()
    self.ints.first().value() == 1 && self.ints.last().value() == 3 && !self.none.first().hasValue()
    optional.unwrap([optional.of(1), optional.none()]) == [1] && [optional.of(1)].unwrapOpt() == [1]`,
  strings: lines`
    size(self.text) == 13 && self.text.charAt(6) == '😀' && self.text.charAt(13) == ''
    self.text.contains('😀') && self.text.startsWith('hé') && self.text.endsWith('ld')
    self.text.indexOf('w') == 8 && self.text.indexOf('l', 4) == 11 && self.text.indexOf('z') == -1 && self.text.indexOf('') == 0
    self.text.lastIndexOf('l') == 11 && self.text.lastIndexOf('l', 10) == 3 && self.text.lastIndexOf('') == 13
    'abc'.indexOf('c', 3) == -1
    'abc'.indexOf('', 9) == 9
    'abc'.lastIndexOf('a', 3) == -1
    ''.lastIndexOf('a') == -1
    self.text.substring(6) == '😀 wörld' && self.text.substring(6, 7) == '😀' && 'a'.substring(1) == ''
    self.text.upperAscii() == 'HéLLO 😀 WöRLD' && 'ÉA'.lowerAscii() == 'Éa'
    'aaa'.replace('a', '$&') == '$&$&$&' && 'aaa'.replace('a', 'b', 2) == 'bba' && 'aaa'.replace('a', 'b', 0) == 'aaa'
    'a😀'.replace('', '-') == '-a-😀-' && 'ab'.replace('', '-', 2) == '-a-b'
    'a,b,c'.split(',') == ['a', 'b', 'c'] && 'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'a,b'.split(',', 0) == []
    'a😀'.split('') == ['a', '😀'] && ''.split(',') == [''] && ''.split('') == []
    ' \t\u0085a b\u00a0\n'.trim() == 'a b' && '\ufeffa'.trim() != 'a'
    self.words.join() == 'ba' && self.words.join(', ') == 'b, a'
    strings.quote('a"\n\\é') == '"a\\"\\n\\\\é"'
    '%s has %d, 100%%'.format(['a', 3]) == 'a has 3, 100%' && '%s %s %s'.format([true, 1.5, null]) == 'true 1.5 null'
    '%x %X %o %b %x'.format([255, 255, 8, 5, 'hi']) == 'ff FF 10 101 6869'
    '%.2f %f'.format([1234.567, 0.5]) == '1,234.57 0.500000'
    '%s %s %s'.format([self.words, self.doubles, self.sizes]) == '["b", "a"] [1.000000, 2.500000] {"a":1, "b":2}'`,
  "regular expressions": lines`
    self.text.matches('^h\\pLllo . ') && 'a'.matches('[[:alpha:]]') && matches('AB', '(?i)b') && !'a\n'.matches('a$')
    'ab 12 34'.find('[0-9]+') == '12' && 'ab'.find('[0-9]') == ''
    '1 2 3'.findAll('\\d') == ['1', '2', '3'] && '1 2 3'.findAll('\\d', 2) == ['1', '2'] && '1'.findAll('\\d', 0) == []
    'baac'.findAll('a*') == ['', 'aa', '']`,
  lists: lines`
    self.ints.isSorted() && !self.words.isSorted() && self.none.isSorted()
    self.ints.sum() == 6 && self.doubles.sum() == 3.5 && self.none.sum() == 0 && [self.wait, self.wait].sum() == duration('3h')
    self.noDoubles.sum() == 0.0 && self.noDoubles.sum() < 1.0
    self.set.min() == 1 && self.set.max() == 3 && self.words.min() == 'a'
    [1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && self.words.indexOf('z') == -1
    sets.contains(self.ints, [3, 3]) && !sets.contains(self.ints, [4]) && sets.contains(self.none, self.none)
    sets.equivalent(self.ints, [3, 2, 1, 1]) && !sets.equivalent(self.ints, [1])
    sets.intersects(self.ints, [9, 1]) && !sets.intersects(self.ints, self.none)`,
  URLs: lines`
    isURL('https://example.test/a') && isURL('/a') && !isURL('example.test') && !isURL('')
    url('https://example.test:80/').getHost() == 'example.test:80' && url('HTTPS://a').getScheme() == 'https'
    url('https://[::1]:80/').getHostname() == '::1' && url('https://[::1]:80/').getPort() == '80' && url('/a').getPort() == ''
    url('https://a/b c/é#d').getEscapedPath() == '/b%20c/%C3%A9'
    url('https://a?k=1&k=2+3&e#f').getQuery() == {'k': ['1', '2 3'], 'e': ['']}
    url('https://a/b') == url('https://a/b') && url('https://a/b') != url('https://a/c')`,
  "IP addresses": lines`
    isIP('1.2.3.4') && isIP('::1') && !isIP('01.2.3.4') && !isIP('::ffff:1.2.3.4') && !isIP('fe80::1%eth0')
    ip('1.2.3.4').family() == 4 && ip('::1').family() == 6 && ip('::1') == ip('0::1') && string(ip('0:0::A')) == '::a'
    ip.isCanonical('2001:db8::1') && !ip.isCanonical('2001:DB8::1')
    ip('::').isUnspecified() && ip('127.9.9.9').isLoopback() && ip('fe80::1').isLinkLocalUnicast()
    ip('224.0.0.1').isLinkLocalMulticast() && ip('10.0.0.1').isGlobalUnicast() && !ip('255.255.255.255').isGlobalUnicast()
    isCIDR('10.0.0.1/8') && !isCIDR('10.0.0.0/33') && !isCIDR('10.0.0.0')
    cidr('10.0.0.0/8').containsIP('10.1.1.1') && !cidr('10.0.0.0/8').containsIP(ip('11.0.0.0')) && !cidr('::/0').containsIP('1.1.1.1')
    cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))
    cidr('10.0.0.1/8').masked() == cidr('10.0.0.0/8') && !(cidr('10.0.0.1/8') == cidr('10.0.0.0/8'))
    cidr('10.0.0.1/8').ip() == ip('10.0.0.1') && cidr('::/64').prefixLength() == 64 && string(cidr('0::0/1')) == '::/1'`,
  quantities: lines`
    isQuantity('1.5Gi') && isQuantity('1e3') && !isQuantity('1K') && !isQuantity('') && !isQuantity('1 Mi')
    quantity('1Ki') == quantity('1024') && quantity('500m') == quantity('0.5') && quantity('0.1n') == quantity('1n')
    quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1m').isLessThan(quantity('1')) && quantity('1k').compareTo(quantity('1e3')) == 0
    quantity('2Ki').asInteger() == 2048 && !quantity('1000m').isInteger() && !quantity('1.5Gi').isInteger() && quantity('1.5k').isInteger()
    quantity('1500m').asApproximateFloat() == 1.5 && sign(quantity('-1')) == -1 && sign(quantity('0')) == 0
    quantity('1k').add(1).sub(quantity('1')).add(quantity('2k')).sub(5).asInteger() == 2995`,
  "named formats": lines`
    !format.dns1123Label().validate('a-b').hasValue() && format.dns1123Label().validate('a.b').hasValue()
    format.named('labelValue').value().validate('-').hasValue() && !format.named('other').hasValue()
    format.dns1035Label().validate('1a').value().size() == 1 && format.uuid().validate('x').hasValue()`,
  "semantic versions": lines`
    isSemver('1.2.3-rc.1+b') && !isSemver('v1.2.3') && !isSemver('1.2') && isSemver('v01.2', true)
    [semver('1.2.3').major(), semver('1.2.3').minor(), semver('1.2.3').patch()] == [1, 2, 3]
    semver('1.0.0-2').isLessThan(semver('1.0.0-10')) && semver('1.0.0').isGreaterThan(semver('1.0.0-a'))
    semver('1.0.0+a') == semver('1.0.0+b') && semver('v1', true).compareTo(semver('1.0.0')) == 0`,
};

/** Rules whose evaluation ends in an error. */
export const FAILING = lines`
  self.absent == 'x'
  self.nothing == 'x'
  self.inner.deeper.n == 1
  has(self.inner.deeper.n)
  self.sizes['z'] == 1
  self.ints[3] == 1
  self.ints[self.int - 4] == 1
  self.absent == 'x' || false
  self.ints.all(n, 1 / (n - 1) >= 0)
  self.ints.exists_one(n, 1 / (n - 1) == 1)
  self.long + 1 > 0
  uint(self.int) - 4u > 0u
  self.int % (self.int - 3) == 0
  0.0 / (self.half - 0.5) < 1.0
  self.percent > 1
  self.count.endsWith('%')
  self.holes.all(s, s.size() > 0)
  self.slashed.size() == 3
  int(self.text) == 1
  int(self.whole * 1e19) == 1
  uint(-self.half) == 0u
  double(self.text) == 1.0
  bool(self.text)
  string(self.data + b'\xff') == ''
  duration(self.words[0]) == self.wait
  timestamp(self.text) == self.at
  self.at.getHours('No/Where') == 1
  self.text.charAt(14) == ''
  self.text.substring(3, 2) == ''
  self.text.indexOf('a', -1) == 0
  self.text.matches(self.words[0] + '(')
  self.none.min() == 0
  self.?absent.value() == ''
  self.sizes.transformMapEntry(k, v, {1: v}).size() == 1
  url(self.text).getHost() == ''
  ip(self.text).family() == 4
  cidr('10.0.0.0/8').containsIP(self.text)
  quantity(self.text).isInteger()
  quantity('0.5').asInteger() == 0
  semver(self.text).major() == 1`;
