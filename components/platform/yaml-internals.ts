// What leans on private parts of the YAML library, whose version is pinned for that reason.
import { Composer, CST, Lexer } from "yaml";

/** The private parts of the library's lexer that are used here. The tests against `oc` fail if they change. */
interface LexerInternals {
  /** The least indentation that continues a value on the next line. */
  indentNext: number;
  lex(text: string): Generator<string>;
  parseQuotedScalar(): Generator<string, unknown>;
  parseFlowCollection(): Generator<string, unknown>;
}

/** `oc` and Ansible let a line between quotes or brackets have any indentation, and people's files rely on it. */
class LenientLexer extends (Lexer as unknown as new () => LexerInternals) {
  override parseQuotedScalar(): Generator<string, unknown> {
    return this.#atAnyIndent(super.parseQuotedScalar());
  }

  override parseFlowCollection(): Generator<string, unknown> {
    return this.#atAnyIndent(super.parseFlowCollection());
  }

  *#atAnyIndent(lexemes: Generator<string, unknown>): Generator<string, unknown> {
    const { indentNext } = this;
    this.indentNext = 0;
    const state = yield* lexemes;
    this.indentNext = indentNext;
    return state;
  }
}

/** The text's lexemes, for the library's parser, each with whether it is a quoted scalar. */
export function* lex(text: string): Generator<[lexeme: string, isQuoted: boolean]> {
  let previous = "";
  for (const lexeme of new LenientLexer().lex(text)) {
    // After the SCALAR mark comes plain or block text, which may begin with a quote too.
    const quote = previous === CST.SCALAR ? undefined : /^["']/.exec(lexeme)?.[0];
    // \' is no escape of YAML's.
    const standard =
      quote === '"' ? lexeme.replace(/\\./gs, (pair) => (pair === "\\'" ? "'" : pair)) : lexeme;
    yield [standard, quote !== undefined];
    previous = lexeme;
  }
}

interface ComposerInternals {
  onError(source: unknown, code: string, message: string, isWarning?: boolean): void;
}

/** Keeps only the first error, and no warning. Each has a stack trace, and a broken file can have millions. */
export class FirstErrorComposer extends Composer {
  constructor(options: ConstructorParameters<typeof Composer>[0]) {
    super(options);
    const internals = this as unknown as ComposerInternals;
    const record = internals.onError.bind(this);
    let hasFailed = false;
    internals.onError = (source, code, message, isWarning) => {
      if (isWarning || hasFailed) return;
      hasFailed = true;
      record(source, code, message);
    };
  }
}
