"""Statements on tensors that a case cannot say: symbolic scalars, nested constructs, and DTensors."""

from __future__ import annotations

from .writer import templates

SCALAR_ROOTS = {"n": "5", "m": "-3", "rate": "0.75", "flag": "True"}
SCALARS = templates("""
    $new = $tensor.$[shape[0];size(-1);numel();stride(0);storage_offset()]$
    $new = $number $[+;-;*;/;//;%]$ $number
    $new = $int $[//;%;**;<<;>>;&;|]$ $small
    $new = $[abs;int;float;round;math.floor;math.ceil;math.trunc;math.sqrt;-;bool]$($number)
    $new = $[min;max;torch.sym_min;torch.sym_max]$($number, $number)
    $new = $number $[<;==;>=]$ $number
    $new = $number if $number $[<;==;>=]$ $number else $number
    $new = $tensor $[+;*;/;>;%]$ $number
    $new = $tensor[$[$int;$int:;:$int;::$int;:, $int:$int]$] + 1
    $new = $tensor.$[roll($int, 0);clamp(max=$number);add($tensor, alpha=$number);pow($number);triu($int)]$
    $new = torch.$[arange($int, $int + 4);full((2,), $number);tensor($number);linspace($number, 9, 3)]$
    $new = functional.$[pad($tensor, ($int, 1));leaky_relu($tensor, $number);softplus($tensor, $number)]$
    $new = functional.$[layer_norm($tensor, (4,), eps=$number);normalize($tensor, eps=$number)]$
""")
SCALAR_CHANGES = templates("""
    $[n;m]$ = $[0;1;2;7;-1;-8;12]$
    rate = $[0.5;2.0;-1.5;0.0;3]$
    flag = False
    x = matrix(1, rows=$[1;2;3;6;7]$)
""")

TRAINING_ROOTS = {"w": "matrix(-4).requires_grad_()", "u": "$[w * 2;matrix(2).requires_grad_()]$"}
# A layer keeps the shape of its argument.
LAYERS = templates("""
    $new = lambda t: $[t.sin();t * $tensor;t * t + 1;(t + $tensor).tanh();t.flip(0) * 2;t * $tensor.sigmoid()]$
    $new = lambda t: $[functional.dropout(t, 0.5);t * torch.rand_like(t);t + torch.randn(4)]$
    $new = lambda t: $[Steep.apply(t);sum(Split.apply(t, 2));t.clone().mul_($tensor);t @ $tensor / 4]$
""")
CONSTRUCTS = templates("""
    $new = lambda t: $layer($layer(t))$[; + t; + $layer(t)]$
    $new = lambda t: checkpoint($layer, t, use_reentrant=$[False;False;True]$)
    $new = torch.compiler.nested_compile_region(lambda t: $layer(t) * 2)
    $new = lambda t: cond(t.sum() $[>;<]$ 0, lambda a: $layer(a) * 2, lambda a: $layer(a) + 1, (t,))
    $new = lambda t: scan(lambda c, r: ($layer(c + r) / 2, c * 2), t * 0, torch.stack([t, t + 1]))$[[0];[1][1]]$
    $new = lambda t: while_loop(lambda i, a: i < 2, lambda i, a: (i + 1, $layer(a) / 2), (torch.tensor(0), t * 1))[1]
    $new = lambda t: torch.vmap($layer, randomness="same")(torch.stack([t, -t]))[1]
    $new = torch.func.grad(lambda t: $layer(t).square().sum())
    $new = lambda t: torch.func.$[jvp($layer, (t,), (t * 2,))[1];vjp($layer, t)[1](t * 2)[0]]$
    $new = torch.autograd.grad($layer(w).sum(), w, create_graph=True)[0]
    $tensor.register_hook(lambda grad: $[grad * 2;grad + 1;None]$)
""")
APPLICATIONS = templates("""
    $new = $layer($tensor)
""")
SECOND_BACKWARD = (
    "(slope,) = torch.autograd.grad(sum(t.sum() for t in results if t.requires_grad), w, create_graph=True)",
    "results += (slope,)",
)

DISTRIBUTED_ROOTS = {
    "d": "DTensor.from_local(matrix(-4), mesh, [$placement])$[;.requires_grad_()]$",
    "e": "$[d;d.detach();d[:, 1:];DTensor.from_local(x, mesh, [$placement])]$",
}
DISTRIBUTED = templates("""
    $new = $sharded$[ * 2; + $sharded;.t();.view(-1);[:, 1:];.detach();.clone();.sum(1);.relu(); @ $sharded.t()]$
    $sharded$[;[:, 1:];.t();.detach();.to_local()]$.$[add_(1);mul_(2);zero_()]$
    $sharded.$[copy_;add_]$($sharded)
    $new = $sharded.$[to_local();full_tensor();redistribute(mesh, [Replicate()])]$
    $new = DTensor.from_local($tensor, mesh, [$placement], run_check=False)
    $new = collectives.$[all_reduce($tensor, "sum", mesh);all_gather_tensor($tensor, 0, mesh)]$ + 1
    dist.$[all_reduce($tensor);all_gather_into_tensor($tensor, $tensor[:2] + 1)]$
    $new = $tensor$[ * 2;.t();[1:]]$
    $tensor.$[add_(1);mul_(2)]$
""")
