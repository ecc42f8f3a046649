// Shell completion, made from the command's own definition.
import type { Command, Option } from "commander";

export const SHELLS = ["bash", "zsh", "fish"] as const;
export type Shell = (typeof SHELLS)[number];

/** `suggestions` has the values, by long flag, of those options that take a list and so declare no choices. */
export function completionScript(
  shell: Shell,
  program: Command,
  suggestions: Record<string, readonly string[]>,
): string {
  const valuesOf = ({ argChoices, long = "" }: Option) => (argChoices ?? suggestions[long] ?? []).join(" ");
  if (shell === "fish") return fish(program, valuesOf);
  const script = bash(program, valuesOf);
  return shell === "zsh" ? `autoload -U +X bashcompinit && bashcompinit\n${script}` : script;
}

function bash({ commands }: Command, valuesOf: (option: Option) => string): string {
  const afterFlag = commands.flatMap((command) =>
    command.options
      .filter(({ required }) => required)
      .map((option) => {
        const patterns = [option.short, option.long].flatMap((flag) =>
          flag ? [`${command.name()}:${flag}`] : [],
        );
        return `${patterns.join("|")}) words="${valuesOf(option)}" ;;`;
      }),
  );
  const elsewhere = commands.map(
    (command) => `${command.name()}:*) words="${wordsOf(command).join(" ")}" ;;`,
  );
  return `_shiftyard() {
  local words=""
  if [ "$COMP_CWORD" -eq 1 ]; then
    words="${commands.map((command) => command.name()).join(" ")}"
  else
    case "\${COMP_WORDS[1]}:\${COMP_WORDS[COMP_CWORD-1]}" in
      ${[...afterFlag, ...elsewhere].join("\n      ")}
    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _shiftyard shiftyard
`;
}

function fish({ commands }: Command, valuesOf: (option: Option) => string): string {
  const quoted = (text: string) => `'${text.replace(/['\\]/g, "\\$&")}'`;
  const lines = commands.flatMap((command) => {
    const within = `-n '__fish_seen_subcommand_from ${command.name()}'`;
    const operands = operandsOf(command).join(" ");
    return [
      `-f -n __fish_use_subcommand -a ${command.name()} -d ${quoted(command.description())}`,
      ...(operands ? [`${within} -f -a ${quoted(operands)}`] : []),
      ...command.options.map((option) => {
        const values = valuesOf(option);
        const argument = values ? ` -x -a ${quoted(values)}` : option.required ? " -r" : "";
        return `${within} -l ${option.long?.slice(2)}${argument} -d ${quoted(option.description)}`;
      }),
    ];
  });
  return lines.map((line) => `complete -c shiftyard ${line}\n`).join("");
}

function wordsOf(command: Command): string[] {
  return [...operandsOf(command), ...command.options.flatMap(({ long }) => long ?? [])];
}

function operandsOf({ commands, registeredArguments }: Command): string[] {
  return [
    ...commands.map((each) => each.name()),
    ...registeredArguments.flatMap(({ argChoices = [] }) => argChoices),
  ];
}
