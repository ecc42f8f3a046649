/** `prod` for `acme/infra/prod`, as in the name of the stack's file. */
export function shortName(stack: string): string {
  return stack.slice(stack.lastIndexOf("/") + 1);
}
