"use strict";
// Colours Python, C and C++ source. It is a scanner, not a parser: a wrong guess only costs a colour.

/** @typedef {[kind: string, text: string]} Token */

const PYTHON_KEYWORDS = `and as assert async await break class continue def del elif else except
  False finally for from global if import in is lambda None nonlocal not or pass raise return True
  try while with yield`;
const C_KEYWORDS = `auto bool break case catch char class const constexpr continue default delete
  do double else enum extern false float for goto if inline int long namespace new noexcept nullptr
  operator private protected public return short signed sizeof static struct switch template this
  throw true try typedef typename union unsigned using virtual void volatile while`;

const QUOTED = String.raw`"(?:[^"\\\n]|\\[^])*"?|'(?:[^'\\\n]|\\[^])*'?`;

/** @param {string} comment @param {string} string @param {string} keywords */
function makeScanner(comment, string, keywords) {
  const words = keywords.trim().split(/\s+/).join("|");
  const number = String.raw`\b\d(?:[\w.]|'\d)*`;
  return new RegExp(
    `(${comment})|(${string})|(\\b(?:${words})\\b|^#[ \\t]*\\w+)|(${number})`,
    "gm",
  );
}

const PYTHON_SCANNER = makeScanner(
  "#.*",
  String.raw`"""[^]*?(?:"""|(?![^]))|'''[^]*?(?:'''|(?![^]))|` + QUOTED,
  PYTHON_KEYWORDS,
);
const C_SCANNER = makeScanner(String.raw`//.*|/\*[^]*?(?:\*/|(?![^]))`, QUOTED, C_KEYWORDS);
const TOKEN_KINDS = ["comment", "string", "keyword", "number"];

/**
 * Each line's tokens. Plain text has the kind "".
 * @param {string} text
 * @param {boolean} python
 */
function tokenize(text, python) {
  /** @type {Token[][]} */
  const lines = [[]];
  const add = (/** @type {string} */ kind, /** @type {string} */ piece) =>
    piece.split("\n").forEach((part, i) => {
      if (i > 0) lines.push([]);
      if (part) lines[lines.length - 1].push([kind, part]);
    });
  let at = 0;
  for (const match of text.matchAll(python ? PYTHON_SCANNER : C_SCANNER)) {
    const start = match.index ?? 0;
    add("", text.slice(at, start));
    add(TOKEN_KINDS[match.slice(1).findIndex(Boolean)], match[0]);
    at = start + match[0].length;
  }
  add("", text.slice(at).trimEnd());
  return lines;
}

/** @param {Token[]} tokens */
function makeCode(tokens) {
  const code = make("code", "");
  for (const [kind, text] of tokens) code.append(kind ? make("span", `token-${kind}`, text) : text);
  return code;
}

/** @type {Map<Source, Token[][]>} */
const tokenized = new Map();

/**
 * A source's lines; none if the page lacks its text.
 * @param {Source|undefined} source
 * @returns {Promise<Token[][]>}
 */
async function sourceLines(source) {
  if (!source?.packed) return [];
  if (!tokenized.has(source)) {
    const text = new TextDecoder().decode(await unpackBytes(source.packed));
    tokenized.set(source, tokenize(text, source.python || /\.(pyx|pxd|pxi)$/.test(source.path)));
  }
  return tokenized.get(source) ?? [];
}
