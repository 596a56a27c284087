"""Turning the variables of entry functions into arguments and results."""

from collections.abc import Sequence
from itertools import chain

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.calls import CallGraph
from conv_opt.analysis.variables import Key, Variables, has_handles, variables_by_function
from conv_opt.diagnostics import op_name
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.properties import int_attr
from conv_opt.ir.signatures import attribute_dictionaries, set_attribute_dictionaries
from conv_opt.ir.symbols import all_functions, all_modules, is_public
from conv_opt.ir.tensors import refined
from conv_opt.ir.variables import ALIASING_OUTPUT, RESOURCE_NAME
from conv_opt.ir.walking import enclosing_function
from conv_opt.passes.general.clusters import is_cluster
from conv_opt.passes.general.symbol_dce import erase_uncalled
from conv_opt.passes.normalize.steps import normalize
from conv_opt.passes.normalize.variables import inlining
from conv_opt.passes.normalize.variables.clusters import (
    access_around,
    merge_handles,
    passes_distinct_variables,
)
from conv_opt.passes.normalize.variables.obstacles import (
    Obstacle,
    obstacles,
    possible_aliases,
    shared_ids,
)
from conv_opt.passes.normalize.variables.saved_models import unbind_globals
from conv_opt.passes.normalize.variables.values import Threading, erase_handles
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, retype


def promote_entries(module: ModuleOp) -> list[Obstacle]:
    """In every function that is public or unused. One with an obstacle keeps its variables."""
    graph = CallGraph(module)
    entries = [f for f in graph.callees_first if is_public(f) or not graph.users(f)]
    found = promote(graph, entries, as_tensorflow=False)
    unbind_globals(module)
    return found


def promote(graph: CallGraph, entries: Sequence[FuncOp], as_tensorflow: bool) -> list[Obstacle]:
    module, concerned = graph.module, inlining.functions_with_variables(graph)
    entries = [function for function in dict.fromkeys(entries) if function in concerned]
    if not entries:
        return []
    kept = {f for f in concerned if is_cluster(f) and f not in entries}
    clusters = [function for function in graph.callees_first if function in kept]
    inlined = set(filter(graph.users, concerned - {*entries, *kept}))
    for function in (*clusters, *entries):
        inlining.inline_accesses(function, graph, concerned - kept)
        inlining.move_writes_out_of_conditions(function)
    erase_uncalled(module, inlined)
    names = {function.sym_name.data for function in concerned}
    if clusters:
        names -= _promote_clusters(CallGraph(module), clusters, entries, names)
        for function in entries:  # A condition may have called a cluster that writes.
            inlining.move_writes_out_of_conditions(function)
    graph, found = CallGraph(module), list[Obstacle]()
    analysis = variables_by_function(graph)
    for function in entries:
        variables = analysis[function]
        # Its signature changes, which those that still name it would not follow.
        users = [(user, "runs a function with variables") for user in graph.users(function)]
        aliases = () if as_tensorflow else possible_aliases(function, variables)
        if obstacle := next(chain(obstacles(function, variables, names), aliases, users), None):
            found.append(obstacle)
        else:
            _promote_function(function, variables, as_tensorflow)
    return found


def _promote_clusters(
    graph: CallGraph, clusters: Sequence[FuncOp], entries: Sequence[FuncOp], concerned: set[str]
) -> set[str]:
    """Returns the names of those that no longer have variables."""
    analysis, done = variables_by_function(graph), set[str]()
    for cluster in clusters:
        calls = graph.only_calls(cluster) or []
        if len(calls) == 1 and (caller := enclosing_function(calls[0])):
            merge_handles(calls[0], cluster, analysis[caller])
    analysis = variables_by_function(graph)
    callers = {
        function: analysis[function]
        for function in entries
        if not any(shared_ids(function, analysis[function]))
        and not any(possible_aliases(function, analysis[function]))
    }
    for cluster in clusters:
        variables, calls = analysis[cluster], graph.only_calls(cluster)
        if not calls or any(obstacles(cluster, variables, concerned)):
            continue
        outers = [callers.get(enclosing_function(call) or cluster) for call in calls]
        pairs = zip(calls, outers, strict=True)
        if all(
            outer and passes_distinct_variables(call, variables, outer) for call, outer in pairs
        ):
            for call in calls:
                access_around(call, cluster, variables)
            _promote_function(cluster, variables, as_tensorflow=False)
            done.add(cluster.sym_name.data)
    return done


def _promote_function(function: FuncOp, variables: Variables, as_tensorflow: bool) -> None:
    """func(x, v) { v += x; return y }    =>    func(x, v) { return y, v + x }

    A variable that is looked up by name becomes a last argument, if its initial value matters.
    """
    body, usages = function.body.block, variables.usages
    arguments, results = (attribute_dictionaries(function, k) for k in ("arg_attrs", "res_attrs"))
    places: dict[Key, int] = {key: key for key in usages if isinstance(key, int)}
    for name in variables.named_inputs:
        places[name] = len(arguments)
        arguments.append({RESOURCE_NAME: StringAttr(name)})
    threading = Threading(function, variables)
    # The handles are still in use, so their arguments change type only at the end.
    initial = {key: body.insert_arg(usages[key].type, len(body.args)) for key in places}
    state = dict[Key, SSAValue](initial)
    threading.through_block(body, state)
    end, finals = terminator_of(body), list[SSAValue]()
    for key in variables.written:
        if key in places:
            arguments[places[key]][ALIASING_OUTPUT] = int_attr(len(results))
        results.append({} if key in places else {RESOURCE_NAME: StringAttr(str(key))})
        value = state[key]
        if not as_tensorflow:
            value = Builder(end, dialect="tf").as_type(value, refined(value.type, usages[key].type))
        finals.append(value)
    end.operands = [*end.operands, *finals]
    erase_handles(function)
    for key, value in reversed(initial.items()):  # Erasing one renumbers all that follow it.
        if isinstance(key, int):
            value.replace_all_uses_with(retype(body.args[key], value.type))
            body.erase_arg(value)
    if as_tensorflow:
        _bypass(threading.casts)
    function.update_function_type()
    set_attribute_dictionaries(function, "arg_attrs", arguments)
    set_attribute_dictionaries(function, "res_attrs", results)


def _bypass(casts: Sequence[Operation]) -> None:
    """TensorFlow gives the users of a read the value in whatever type it has."""
    for cast in casts:
        for use in list(cast.results[0].uses):
            if isinstance(user := use.operation, ReturnOp) or op_name(user).startswith("tf."):
                user.operands[use.index] = cast.operands[0]
        if not cast.results[0].first_use:
            erase(cast)


def promote_variables(top: ModuleOp) -> dict[Operation, str]:
    """Returns what stands in the way, for each function that keeps its variables."""
    if not any(map(has_handles, all_functions(top))):
        return {}
    obstacles = dict(found for module in all_modules(top) for found in promote_entries(module))
    normalize(top)  # Inlining may have told the sizes of lists.
    return obstacles
