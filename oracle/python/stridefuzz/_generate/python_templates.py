"""Statements on Python's own objects. writer.py explains the holes.

None depends on the order of a set, on the identity of a number or a string, or on the words of an error.
"""

from __future__ import annotations

from .writer import templates

# What `fn` can be given. Several of them alias.
ROOTS = {
    "n": "5",
    "m": "-3",
    "rate": "0.5",
    "flag": "True",
    "nothing": "None",
    "name": '"ab cab"',
    "color": "Color.RED",
    "items": "[4, 2, 7, 2]",
    "same": "items",
    "nested": "[items, [1, 3], items]",
    "pair": "(3, 1, 6)",
    "point": "Point(2, 8)",
    "span": "range(1, 9, 3)",
    "ring": "collections.deque([5, 1, 3], $[4;3;None]$)",
    "stack": "Stack([6, 3])",
    "table": '{"b": 2, "a": 1, "c": 3}',
    "index": '{1: items, "a": 4, (1, 2): 5}',
    "ordered": "collections.OrderedDict(b=2, a=1, c=3)",
    "groups": "collections.defaultdict($[list;int]$, a=$[[1];1]$)",
    "counts": 'collections.Counter("abca")',
    "tally": "Tally(a=1, c=4)",
    "seen": "{1, 2, 5}",
    "fixed": "frozenset({2, 3})",
    "bag": "Bag({1, 2})",
    "queue": "Queue([2, 9])",
    "couple": "Pair((4, 1))",
    "level": "Level(3)",
    "ledger": "Ledger(a=2, b=[1])",
    "window": "types.MappingProxyType(table)",
    "keys": "table.$[keys;values;items]$()",
    "part": "slice(1, $[None;3]$, $[None;2;-1]$)",
    "sizes": "torch.Size([2, 3])",
    "gauge": "Gauge(2)",
    "box": "Box(items)",
    "action": "$[functools.partial(affine, by=3);box.scale;affine;lambda value: value + len(items)]$",
    "crate": "Crate([3, 1, 2])",
    "amount": "Amount(3)",
    "proxy": "Proxy(items)",
    "lazy": "Lazy(4)",
    "config": "Config(3, [1, 2])",
    "frozen": "Frozen()",
    "space": "types.SimpleNamespace(size=2, items=[8, 1], extra=table)",
    "y": "x[1:]",
    "tensors": "[x, x * 2, x[0]]",
    "array": "np.array([[90, 3, -4], [80, 0, 7]], dtype=np.$[int8;int32;int64;float32;float64]$)",
}

# Each gives a value, and changes nothing.
SEQUENCES = templates("""
    $seq[$index]
    $seq[$[;1;-2;$index]$:$[;-1;2;$index]$:$[;;2;-1;-2]$]
    $seq[slice($index, None, $[None;2;-1]$)]
    $[len;list;tuple;sorted;sum;min;max;any;all;bool;set;collections.deque]$($iterable)
    $seq $[+;==;!=;<;<=;>]$ $seq
    $[$seq * $small;$small * $seq]$
    $any $[in;not in]$ $container
    $seq.$[index;count]$($int)
    $seq.index($int, $index$[;, $index]$)
    $[copy.copy;copy.deepcopy]$($mutable)
    $mutable.copy()
    $mutable $[is;is not]$ $mutable
    $any $[is;is not]$ None
    sorted($iterable, $[key=$function;reverse=$bool;key=lambda a: a % 3, reverse=True]$)
    $[min;max]$($iterable, $[key=$function;default=$int;key=lambda a: a % 2]$)
    $[min;max]$($number, $number$[;, $number]$)
    sum($iterable, $[$number;start=$int]$)
    [$function(a) for a in $iterable$[; if a % 2; if a > $int]$]
    [(a, b) for a in $iterable for b in $iterable if a < b][:4]
    $[sum;tuple;any;max]$(a * $int for a in $iterable)
    [*$iterable, $any, *$iterable]
    ($any, [$mutable1, $mutable1])
    list(range($index, $index, $[1;2;-1;-2]$))
    range($index, 9, $[1;2;3]$)$[[$index];[1:];[::-1];.index($int);.count($int);.stop]$
    slice($index, $index, $[None;2;-1]$).indices($small)
    $point$[.x;.y;._asdict();._replace(y=$any);._fields]$
    Point($[$any;$any, $any;y=$any, x=$any;*$seq]$)
    $deque$[.maxlen;.copy(); + $deque]$
    $[repr;str;bool]$($[$seq;$dict;$point;frozenset([$int]);Gauge($int);Mistake($int);KeyError($str);$enum]$)
    $[$seq;$container;$any]$.__class__ $[is;==]$ $class
    $seq[$slice]
    $tensor.shape$[ + $seq;[1:];[::-1];.numel(); == (4, 4); * 2;.index(4);.count(4)]$
    torch.Size($seq)$[.numel();[$index]; + ($int,)]$
    range($index, $index) $[==;!=]$ range($index, $index)
    $[$seq;$iterable]$.__$[len__();getitem__($index);contains__($int);add__($seq);mul__($small);eq__($seq)]$
    pytree.$[tree_map(lambda a: [a], $container);tree_leaves($container);tree_map_only(int, affine, $container)]$
    pytree.tree_map(lambda a, b: (a, b), $container1, $container1)
    $[Pair($iterable);Queue($iterable, $small);Stack($iterable);Bag($iterable);Level($int)]$
    collections.deque($iterable, $small)
""")
ITERATORS = templates("""
    $[iter;reversed;enumerate]$($seq)
    $[iter;reversed]$($dict$[;.items();.values()]$)
    enumerate($iterable, $[$int;start=$int]$)
    zip($iterable, $iterable$[;, strict=True;, $iterable]$)
    $[map;filter;itertools.takewhile;itertools.dropwhile;itertools.filterfalse]$($function, $iterable)
    map($[operator.add;max;affine]$, $iterable, $iterable)
    filter(None, $iterable)
    (a + $int for a in $iterable)
    itertools.$[chain;product;zip_longest;compress]$($iterable, $iterable)
    itertools.zip_longest($iterable, $iterable, fillvalue=$int)
    itertools.islice($iterable, $[$small;$small, None;1, 9, 2]$)
    itertools.islice(itertools.$[count($int, $int);cycle($seq);repeat($any)]$, 4)
    itertools.accumulate($iterable$[;, operator.mul;, max;, initial=$int]$)
    itertools.$[combinations;permutations;repeat]$($seq, $[1;2]$)
    itertools.$[pairwise;chain.from_iterable]$($iterable)
    itertools.starmap(affine, zip($iterable, $iterable))
    itertools.tee($iterable)[1]
    [(a, list(b)) for a, b in itertools.groupby($iterable$[;, lambda a: a % 2]$)]
    functools.reduce($[operator.sub;affine;max]$, $iterable$[;, $int]$)
    next($iterator$[;, $any]$)
    $[list;tuple;sum;dict;sorted]$($iterator)
    $[Countdown($small);relay($iterable);walk($list);relay(walk($list))]$
""")
MAPPINGS = templates("""
    $dict[$key]
    $dict.get($key$[;, $any]$)
    $[list;tuple;len]$($dict$[;.keys();.values();.items()]$)
    $key $[in;not in]$ $dict$[;.keys()]$
    $[$int in $dict.values();($key, $int) in $dict.items()]$
    $dict $[|;==;!=]$ $dict
    {$key: $any, **$dict, $key: $any}
    {a: b for a, b in $dict.items() if a != $key}
    $[dict;collections.OrderedDict;Tally]$($[$dict;$dict, a=$any;zip($iterable, $iterable);$dict.items()]$)
    $[dict;collections.OrderedDict]$.fromkeys($iterable$[;, $any]$)
    collections.defaultdict($[list;int;lambda: 8;None]$$[;, $dict]$)
    collections.Counter($iterable)$[;.most_common(2);[$key]]$
    types.MappingProxyType($dict).get($key)
    $dict.keys() $[&;|;-;^;==;<=]$ $[$dict.keys();$set]$
    $set $[&;|;-;^;==;<=;<;>=;!=]$ $set
    $set.$[union;intersection;difference;symmetric_difference;issubset;issuperset;isdisjoint]$($[$set;$iterable]$)
    $[sorted;len;frozenset;set;bool;max]$($set)
    $[{$int}.pop();frozenset($iterable).copy();{frozenset($set): 1, Frozen(): 2, Gauge($int): 3}.get($any)]$
    $[$dict.items() == $dict.items();$dict.items() & $dict.items();$dict.keys().isdisjoint($iterable)]$
    $mapping$[[$key];.get($key, $any);.copy(); == $dict]$
    $[list;len;dict]$($mapping$[;.items();.values()]$)
    $key in $mapping
    {a % 3 for a in $iterable}
    {$int, $key, *$set}
""")
NUMBERS = templates("""
    $number $[+;-;*;/;//;%;<;<=;==;!=;>;and;or]$ $number
    $int $[//;%;&;|;^]$ $int
    $int $[**;<<;>>]$ $small
    $[-;~;+;not ]$$int
    $[abs;int;float;bool;round;str;repr;math.floor;math.ceil;math.trunc]$($number)
    $[divmod;pow;math.gcd;math.copysign;math.fmod;math.isclose]$($int, $small)
    round($number / 7, $[1;0;-1]$)
    $number < $number $[<;<=;==]$ $number
    $any if $any else $any
    $any $[and;or]$ $any
    not $any
    math.$[prod;fsum]$($iterable)
    $int.bit_length()
    operator.$[add;sub;mul;neg;getitem;contains;truth;index;eq;concat]$($any$[;, $any]$)
    $[operator.itemgetter($index);operator.attrgetter("size");operator.methodcaller("count", 2)]$($any)
    $str.$[upper();split();split("a", 1);replace("a", "z");startswith("ab");find("b");strip("ab");title()]$
    "-".join($[map(str, $iterable);$dict]$)
    f"{$number$[;:.2f;:>4;!r;=]$} {$str$[;!r;:^9]$}"
    $["{1} {0} {a}".format($number, $str, a=$int);"%d %s" % ($int, $str)]$
    $[ord($str[0]);chr(97 + $small);int("12") + $int]$
    $enum$[.value;.name; is Color.RED; == Color.BLUE; in (Color.BLUE, 1)]$
    Color$[($small);["BLUE"]]$
    $array$[.sum();.mean(0);.T;.max(1);[1:, ::2]; * $number; // $int; > $int;.astype(np.float32);.shape]$
    np.$[abs;cumsum;prod;sign;sort;argmax;square;diff;flip;median]$($array)
    np.$[where($array > 2, $array, $number);clip($array, $int, 9);concatenate([$array, $array])]$
""")
OBJECTS = templates("""
    $object.$attribute
    $[hasattr;getattr]$($[$object;$any;$class]$, "$attribute")
    getattr($[$object;$any;$class]$, "$attribute", $any)
    $[isinstance($any;issubclass($class]$, $[$class;($class, $class)]$)
    $[type($any) is $class;type($any).__name__;callable($any);$object.__class__.__name__]$
    $[sorted(vars($object));"$attribute" in $object.__dict__;$object.__dict__.get("$attribute")]$
    $object.$[scale;halve;of]$($int)
    $[Box;Crate]$$[($list);($list, size=$int);.of($int);.shared;.scale($object, $int)]$
    $[Amount;Lazy;Config;Frozen;Gauge]$($int)
    $[-$object;$object ** $int;$any + $object;int($object);list(reversed($object));$object($int);f"{Gauge($int)}"]$
    $[len(Gauge);$int in Gauge;Gauge.double;Crate.__mro__[1].__name__;Crate.__bases__[0] is Box;"of" in vars(Box)]$
    $[weakref.ref($object1)() is $object1;id($mutable) == id($mutable);cached($int);sorted(locals())[:0]]$
    $function.$[__name__;__defaults__;__kwdefaults__;__code__.co_argcount;keywords;args;func is affine]$
    type("Made", (Box,), {"shared": $int})($list).scale($int)
    Config($int, $list) $[==;<;!=]$ $[$object;Config($int)]$
    dataclasses.$[replace($object, size=$int);asdict($object);astuple($object);is_dataclass($any)]$
    types.SimpleNamespace(size=$int, items=$list)
    $[$object + $int;$int - $object;$object == $int;$int > $object;$int in $object;$object != $any;$seq[$object]]$
    $[bool;len;list]$($object)
    $object[$index]
    $function($int)
    affine($int$[;, $int;, by=$int;, plus=$int;, **{"plus": $int};, *[$int]]$)
    gather($any$[;, $any;, *$seq;, $any, $any, $any]$$[;, last=$any;, third=$any;, **$dict;, first=$any]$)
    functools.partial($[affine;gather]$$[, $int;, plus=$int;, $int, plus=$int]$)($int$[;, plus=$int]$)
    $[functools.partial(affine, by=$int);doubling($function);$object.scale;make_counter($int)[0]]$
    lambda a$[;, b=$int]$: a + $[$int;len($container)]$
    [lambda: a for a in $seq][0]()
    [LIMIT, affine.__name__, affine.__defaults__][$small]
    $module$[($tensor);.act($tensor);.layers[$index]($tensor);.named["a"]($tensor);.training;.gain * $tensor]$
    [a($tensor) for a in $module.$[layers;layers[::-1];named.values();act.modules()]$]
    [a for a, _ in $module.$[named_children;named_parameters;named_buffers;named_modules]$()]
    len($module.$[layers;named;items]$)
    torch.$[is_grad_enabled();get_default_dtype();ones(2);is_autocast_enabled("cpu");is_tensor($any)]$
    $tensor$[.shape;.dtype;.ndim;.stride();.numel();.requires_grad;.is_contiguous();.size(-1);.is_floating_point()]$
    $tensor $[*;+;-;>]$ $[$number;$tensor;len($container)]$
    $tensor$[[$index];[$index:];.t();.view(-1);.detach();.clone();.sum(0)]$
""")
# These change something.
WRITES = templates("""
    $[$list;$deque]$.$[append($any);extend($seq);insert($index, $any);remove($int);reverse();clear()]$
    $new = $[$list;$deque]$.pop($[;;$index]$)
    $list.sort($[;reverse=True;key=$function]$)
    $[$list;$deque;$object]$[$index] $[=;+=]$ $any
    $list[$[:;1:;:$index;::2;$index:$index]$] = $iterable
    del $[$list;$deque]$[$[$index;$index;1:;::2]$]
    $list $[+= $seq;*= $small]$
    $list1[0], $list1[-1] = $list1[-1], $list1[0]
    $deque.$[appendleft($any);extendleft($iterable);rotate($index);popleft()]$
    $dict[$key] $[=;=;+=]$ $any
    del $dict[$key]
    $new = $dict.$[pop($key);pop($key, $any);setdefault($key, $any);setdefault($key);popitem();popitem(last=False)]$
    $dict.$[update($dict);update(a=$any, z=$any);update([($key, $any)], b=$any);clear()]$
    $ordered.move_to_end($key$[;, last=False]$)
    $dict1[$key1] = $dict1.pop($key1)
    $dict |= $dict
    $dict[$key].append($any)
    $set.$[add;discard;remove]$($[$int;$key]$)
    $set.$[update;intersection_update;difference_update;symmetric_difference_update]$($[$set;$iterable]$)
    $set $[|=;&=;-=;^=]$ $set
    $set.clear()
    $object.$attribute $[=;=;+=]$ $any
    del $object.$attribute
    $[setattr;object.__setattr__]$($object, "$attribute", $any)
    delattr($object, "$attribute")
    $[vars($object);$object.__dict__]$["$attribute"] = $any
    $new = $object.grow($[;$int]$)
    $object *= $small
    $[Box;Crate]$.$[shared = $int;shared += 1;registry.append($any)]$
    $new = $[step;remember;raise_limit]$($int)
    $mapping$[[$key] = $any;.update(a=$any);.pop($key, None);.setdefault($key, $any);.clear()]$
    $[$list;$deque;$set;$dict]$.__$[init__($iterable);setitem__($index, $any);delitem__($index);iadd__($seq)]$
    operator.$[setitem($container, $index, $any);delitem($container, $index);iadd($list, $seq);ior($set, $set)]$
    $deque $[+= $seq;*= $small]$
    $list[$slice] = $iterable
    LIMIT $[=;+=]$ $int
    $int $[=;+=;*=;//=]$ $int
    $module.$[size += 1;train(False);items.append($int);total = $module.total + 1;extra = $any]$
    $tensor.$attribute = $int
""")
TENSOR_WRITES = templates("""
    $tensor$[.add_($small);.mul_(2); += 1;[0] = $small;.zero_()]$
    $tensor1.$[data = $tensor1 * 2;grad = $tensor1 + 1;grad = None]$
""")
DRAWS = templates("""
    $new = random.$[random();randint(0, 9);uniform(1, 2);choice($seq);sample($list, 2);randrange(9)]$
    random.shuffle($list)
    $new1 = random.Random($small); $new2 = [$new1.randint(0, 9), $new1.$[random();seed(1);choice($seq)]$]
""")
CONTROL = templates("""
    $new1, $[$new2;*$new2;*$new2, $new3;($new2, $new3)]$ = $iterable
    $new1 = $new2 = $mutable
    $new1 = $[walk($list);relay(walk($list))]$; next($new1); $new2 = $new1.$[send($int);close();throw(Mistake())]$
    torch._dynamo.graph_break()
    $new = pause($any)
    $new = [$any, pause($any), $function($int)]
    if $[$any;not $any;$any is None;$number > $number;$any and $any]$:
        $statement
    else:
        $statement
    if ($new := $number + 1) > $int:
        $statement
    for $new in $[list($iterable)[:3];range($small)]$:
        $statement
    for $new1 in $iterable:
        if $new1 == $int:
            $[break;continue]$
        $new2 = $new1
    else:
        $statement
    for $new1 in $list1:
        if len($list1) < 7:
            $list1.$[append($new1);pop();insert(0, $new1)]$
    for $new1, $new2 in $dict1.items():
        $dict1[$new1] = [$new2]
    $new1 = 0; $new2 = []
    while len($new2) < $small:
        $new2.append($function(len($new2)))
    try:
        $[$statement;insist($int);raise $error;$seq[9];$dict[$key];$int // 0;assert $bool]$
        $new1 = 0
    except $[$error;($error, $error)]$:
        $new1 = 1
    except Exception as error:
        $new1 = type(error).__name__
    $[else;finally]$:
        $statement
    try:
        try:
            insist($int)
        $[except Mistake as inner;except Exception as inner;finally]$:
            raise$[; $error; $error from None; $error from inner]$
    except Exception as error:
        $new = [type(a).__name__ for a in (error, error.__cause__, error.__context__)]
    try:
        $new1 = insist($int)
    except Mistake as error:
        $new1 = $[error.args;str(error);repr(error);error.__suppress_context__;error.__traceback__ is None]$
    try:
        $new1 = list(walk($list)); $new2 = relay([]); next($new2); next($new2)
    except StopIteration as error:
        $new1 = error.value
    with $[Logged($list);pushed($list, $int);torch.no_grad();torch.autocast("cpu");torch.inference_mode()]$:
        $[$statement;torch._dynamo.graph_break()]$
        $new = [torch.is_grad_enabled(), (x @ x.t()).dtype]
    with contextlib.ExitStack() as $new1:
        $new1.$[enter_context(Logged($list));callback($list.append, $int)]$
        $statement
    with $[Logged($list);Logged($list, True);pushed($list, $int)]$ as $new:
        $[$statement;insist($int)]$
    with $[torch.no_grad();torch.enable_grad();contextlib.nullcontext();contextlib.suppress($error)]$:
        $statement
        $new = torch.is_grad_enabled()
    def $new1(a, b=$int):
        $statement
        return a + b
    def $new1(a):
        try:
            return insist(a)
        except Mistake:
            return -a
        finally:
            $statement
    def $new1(a):
        nonlocal $local1
        $local1 += a
        return $local1
    def $new1(a):
        return 1 if a <= 0 or a > 9 else a + $new1(a - 2)
    match $any:
        case $[[a, *_];{"a": a};int(a) | float(a);Point(a, _);Box(size=a);str() as a]$:
            $new1 = a
        case _:
            $new1 = None
""")
# Between two calls, beside the writes above.
CHANGES = templates("""
    $root = $[$int;$number;$bool;None;$any;$seq;$dict;$object;Color.BLUE;float($int);copy.copy($mutable)]$
    $seq1 = $[tuple;list]$($seq1)
    $dict1 = dict(reversed($dict1.items()))
    $[Gauge.shared = $int;Gauge.double = $int;Level.__neg__ = abs;Pair.total = len]$
    $object.__class__ = $[Box;Crate]$
    $[$object;Box;Crate]$.$[scale;grow;halve;double;size]$ = lambda *_: 11
    del $[Box;Crate]$.$[shared;scale;__len__;double]$
    Box.$[__len__;__bool__]$ = lambda _: False
    affine.$[__defaults__ = (7,);__kwdefaults__["plus"] = 8;__code__ = limited.__code__]$
    $[affine;limited;insist;offset]$ = lambda value, *_, **__: value - 4
    offset.__closure__[0].cell_contents = $int
    $module.$[eval();act = torch.nn.Tanh();layers.append(torch.nn.Tanh());layers[0] = torch.nn.Tanh();size = $int]$
    $module.$[named["a"] = torch.nn.Tanh();named.pop("a");layers[0].max_val = 0.5;act.forward = torch.neg]$
    $module.$[gain = torch.nn.Parameter(torch.tensor(5.0));gain.requires_grad_(False);total = torch.tensor(3)]$
    $module.$[register_buffer("extra", torch.ones(1));add_module("extra", torch.nn.Tanh())]$
    $module$[;.act]$.register_forward_$[pre_hook(lambda _, args: (-args[0],));hook(lambda _, __, out: out + 1)]$
    vars($module)["$[act;gain;total]$"] = $[torch.neg;5]$
    $tensor1 = $[$tensor;$tensor1.double();$tensor1.long();$tensor1[1:];$tensor1[None];$tensor1.t().contiguous().t()]$
    $tensor1 = $tensor1.$[clone();detach().requires_grad_()]$
""")
MODES = ("torch.no_grad()", "torch.inference_mode()", 'torch.autocast("cpu")')
