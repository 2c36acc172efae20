class RecordGrad(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, ledger):
        ctx.ledger = ledger
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        ctx.ledger.add_(grad)
        return grad, None
