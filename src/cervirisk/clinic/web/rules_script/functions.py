"""Compile one function of the Python subset that the rules use. Any other syntax raises an error.

Generator expressions are evaluated eagerly, and a chained comparison evaluates its middle operands twice, so both must
be free of side effects. Dates and timedeltas are whole numbers of days. Arithmetic is on numbers only.
"""

import ast
import json
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from types import ModuleType
from typing import Any

_OPERATOR_TEMPLATES: dict[type, str] = {
    ast.Add: "py.add({}, {})",
    ast.Sub: "py.add({}, -({}))",
    ast.Mult: "({} * {})",
    ast.FloorDiv: "py.builtins.divmod({}, {})[0]",
    ast.Mod: "py.builtins.divmod({}, {})[1]",
    ast.BitAnd: "{}.intersection({})",
    ast.BitOr: "new Map([...{}.entries(), ...{}.entries()])",
    ast.Eq: "py.isEqual({}, {})",
    ast.NotEq: "!py.isEqual({}, {})",
    ast.Is: "({} === {})",
    ast.IsNot: "({} !== {})",
    ast.In: "py.isIn({}, {})",
    ast.NotIn: "!py.isIn({}, {})",
    ast.Lt: "(py.compare({}, {}) < 0)",
    ast.LtE: "(py.compare({}, {}) <= 0)",
    ast.Gt: "(py.compare({}, {}) > 0)",
    ast.GtE: "(py.compare({}, {}) >= 0)",
}


class UnsupportedCodeError(Exception):
    """The code uses syntax or a library that the compiler does not support."""


def _build_syntax_error(node: ast.AST) -> UnsupportedCodeError:
    return UnsupportedCodeError(f"{type(node).__name__} is not supported: {ast.unparse(node)}")


def _list_bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the names that `nodes` assign or define, excluding those in nested scopes."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, ast.Lambda | ast.comprehension):
            names |= _list_bound_names(ast.iter_child_nodes(node))
    return names


class FunctionCompiler:
    """Global names are looked up in `namespace`, and passed to `compile_value`. Local names are prefixed with $.

    The name of every attribute that the code reads is added to `attribute_names`.
    """

    def __init__(
        self,
        namespace: Mapping[str, Any],
        compile_value: Callable[[Any], str],
        attribute_names: set[str],
        local_names: frozenset[str] = frozenset(),
    ) -> None:
        self.namespace = namespace
        self.compile_value = compile_value
        self.attribute_names = attribute_names
        self.local_names = local_names

    def _create_scope(self, names: Iterable[str]) -> FunctionCompiler:
        local_names = self.local_names.union(names)
        return FunctionCompiler(self.namespace, self.compile_value, self.attribute_names, local_names)

    def compile_function(self, node: ast.FunctionDef | ast.Lambda) -> str:
        signature = node.args
        if signature.kwarg or signature.posonlyargs or (signature.vararg and signature.kwonlyargs):
            raise _build_syntax_error(signature)
        names = [argument.arg for argument in (*signature.args, *signature.kwonlyargs)]
        required_count = len(signature.args) - len(signature.defaults)
        defaults = [*[None] * required_count, *signature.defaults, *signature.kw_defaults]
        parameters = [
            f"${name} = {self._compile_expression(default)}" if default else f"${name}"
            for name, default in zip(names, defaults, strict=True)
        ]
        rest_names = [signature.vararg.arg] if signature.vararg else []
        parameters += [f"...${name}" for name in rest_names]
        body: list[ast.stmt] = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
        variables = sorted(_list_bound_names(body) - {*names, *rest_names})
        declarations = "".join(f"let ${name};\n" for name in variables)
        code = self._create_scope([*names, *rest_names, *variables])._compile_block(body)
        function = f"({', '.join(parameters)}) => {{\n{declarations}{code}return null;\n}}"
        return f"py.defineFunction({json.dumps(names)}, {function})"

    def _compile_block(self, statements: Iterable[ast.stmt]) -> str:
        return "".join(f"{code}\n" for code in map(self._compile_statement, statements) if code)

    def _compile_statement(self, node: ast.stmt) -> str:
        compile_expression, compile_block = self._compile_expression, self._compile_block
        match node:
            case ast.Expr(ast.Constant()):
                return ""
            case ast.Expr(value):
                return f"{compile_expression(value)};"
            case ast.Return(value):
                return f"return {compile_expression(value) if value else 'null'};"
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return self._compile_assignment(target, value)
            case ast.AugAssign(target, operator, value):
                return self._compile_assignment(target, ast.BinOp(target, operator, value))
            case ast.If(test, body, orelse):
                alternative = f" else {{\n{compile_block(orelse)}}}" if orelse else ""
                return f"if ({self._compile_condition(test)}) {{\n{compile_block(body)}}}{alternative}"
            case ast.For(target, iterable, body, []):
                items = f"py.toArray({compile_expression(iterable)})"
                return f"for ({self._compile_target(target)} of {items}) {{\n{compile_block(body)}}}"
            case ast.Continue():
                return "continue;"
            case ast.Raise(ast.Call(ast.Name(error_name))):
                return f'throw new Error("{error_name}");'
            case ast.FunctionDef(name, decorator_list=[]):
                return f"${name} = {self.compile_function(node)};"
            case ast.Match(subject, cases):
                branches = (
                    f"if ({self._compile_pattern(case.pattern, 'subject')}"
                    f" && {self._compile_condition(case.guard) if case.guard else 'true'})"
                    f" {{\n{compile_block(case.body)}}}"
                    for case in cases
                )
                return f"{{\nconst subject = {compile_expression(subject)};\n{' else '.join(branches)}\n}}"
        raise _build_syntax_error(node)

    def _compile_assignment(self, target: ast.expr, value: ast.expr) -> str:
        code = self._compile_expression(value)
        if isinstance(target, ast.Subscript):
            return f"{self._compile_expression(target.value)}.set({self._compile_expression(target.slice)}, {code});"
        return f"{self._compile_target(target)} = {code};"

    def _compile_target(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return f"${name}"
            case ast.Attribute(value, name):
                return f"{self._compile_expression(value)}.{name}"
            case ast.Tuple(elements):
                return f"[{', '.join(map(self._compile_target, elements))}]"
        raise _build_syntax_error(node)

    def _compile_pattern(self, node: ast.pattern, subject: str) -> str:
        match node:
            case ast.MatchAs(None, None):
                return "true"
            case ast.MatchValue(ast.Constant(value)) | ast.MatchSingleton(value):
                return f"{subject} === {self.compile_value(value)}"
            case ast.MatchOr(patterns):
                return f"({' || '.join(self._compile_pattern(pattern, subject) for pattern in patterns)})"
            case ast.MatchSequence(patterns):
                tests = (
                    self._compile_pattern(item, f"{subject}[{index}]") for index, item in enumerate(patterns)
                )
                return " && ".join([f"{subject}.length === {len(patterns)}", *tests])
        raise _build_syntax_error(node)

    def _compile_condition(self, node: ast.expr) -> str:
        return f"py.isTruthy({self._compile_expression(node)})"

    def _compile_list(self, nodes: Iterable[ast.expr]) -> str:
        return ", ".join(map(self._compile_expression, nodes))

    def _compile_comprehension(self, element: ast.expr, generators: list[ast.comprehension]) -> str:
        if not generators:
            return f"[{self._compile_expression(element)}]"
        generator, *inner_generators = generators
        scope = self._create_scope(_list_bound_names([generator.target]))
        condition = " && ".join(map(scope._compile_condition, generator.ifs)) or "true"
        items = scope._compile_comprehension(element, inner_generators)
        callback = f"({scope._compile_target(generator.target)}) => ({condition} ? {items} : [])"
        return f"py.toArray({self._compile_expression(generator.iter)}).flatMap({callback})"

    def _find_namespace(self, node: ast.expr) -> Any:
        """Return the module or built-in class that `node` names, or None."""
        value = None
        if isinstance(node, ast.Name) and node.id not in self.local_names:
            value = self.namespace[node.id]
        elif isinstance(node, ast.Attribute) and (parent := self._find_namespace(node.value)):
            value = getattr(parent, node.attr)
        return value if isinstance(value, ModuleType) or value in (date, dict) else None

    def _compile_operation(self, left: ast.expr, operator: ast.AST, right: ast.expr) -> str:
        if type(operator) not in _OPERATOR_TEMPLATES:
            raise _build_syntax_error(operator)
        return _OPERATOR_TEMPLATES[type(operator)].format(*map(self._compile_expression, (left, right)))

    def _compile_expression(self, node: ast.expr) -> str:
        compile_expression = self._compile_expression
        match node:
            case ast.Constant(value):
                return self.compile_value(value)
            case ast.Name(name):
                return f"${name}" if name in self.local_names else self.compile_value(self.namespace[name])
            case ast.Attribute(owner, name):
                if namespace := self._find_namespace(owner):
                    return self.compile_value(getattr(namespace, name))
                self.attribute_names.add(name)
                return f'py.getAttribute({compile_expression(owner)}, "{name}")'
            case ast.Subscript(container, key):
                return f"py.getItem({self._compile_list([container, key])})"
            case ast.Call(function, arguments, keywords) if all(keyword.arg for keyword in keywords):
                codes = [compile_expression(argument) for argument in arguments]
                if keywords:
                    pairs = (f"{keyword.arg}: {compile_expression(keyword.value)}" for keyword in keywords)
                    codes.append(f"new py.Keywords({{ {', '.join(pairs)} }})")
                return f"{compile_expression(function)}({', '.join(codes)})"
            case ast.Starred(iterable):
                return f"...py.toArray({compile_expression(iterable)})"
            case ast.Tuple(elements) | ast.List(elements):
                return f"[{self._compile_list(elements)}]"
            case ast.Set(elements):
                return f"new Set([{self._compile_list(elements)}])"
            case ast.Dict(keys, values) if all(keys):
                items = (ast.Tuple([key, item]) for key, item in zip(keys, values, strict=True) if key)
                return f"new Map([{self._compile_list(items)}])"
            case ast.ListComp(element, generators) | ast.GeneratorExp(element, generators):
                return self._compile_comprehension(element, generators)
            case ast.DictComp(key, item, generators):
                return f"new Map({self._compile_comprehension(ast.Tuple([key, item]), generators)})"
            case ast.BoolOp(operator, operands):
                callbacks = ", ".join(f"() => {compile_expression(operand)}" for operand in operands)
                return f"py.evaluate{type(operator).__name__}({callbacks})"
            case ast.UnaryOp(ast.Not(), operand):
                return f"!{self._compile_condition(operand)}"
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{compile_expression(operand)})"
            case ast.BinOp(left, operator, right):
                return self._compile_operation(left, operator, right)
            case ast.Compare(left, operators, operands):
                tests = map(self._compile_operation, [left, *operands[:-1]], operators, operands, strict=True)
                return f"({' && '.join(tests)})"
            case ast.IfExp(test, body, orelse):
                return f"({self._compile_condition(test)} ? {compile_expression(body)} : {compile_expression(orelse)})"
            case ast.NamedExpr(target, assigned):
                return f"(${target.id} = {compile_expression(assigned)})"
            case ast.Lambda():
                return self.compile_function(node)
        raise _build_syntax_error(node)
