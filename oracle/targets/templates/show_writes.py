def show_writes(fn, calls, is_wrong):
    """Prints what each call does to the storage and the version counter of each argument."""
    differences = 0
    for args in calls():
        storages = [torch.empty(0, dtype=t.dtype).set_(t.untyped_storage()) for t in args]
        before = [(storage.clone(), t._version) for storage, t in zip(storages, args)]
        fn(*args)
        for i, (t, storage, (old, version)) in enumerate(zip(args, storages, before)):
            changed = set((storage != old).nonzero().flatten().tolist())
            places = torch.arange(t.untyped_storage().nbytes()).as_strided(t.shape, t.stride(), t.storage_offset())
            wrong = is_wrong(i, t, old, version, changed, set(places.flatten().tolist()))
            differences += bool(wrong)
            print(f"input {i}{'  DIFFERS' if wrong else ''}\n  before: {old.tolist()}, version {version}")
            print(f"  after:  {storage.tolist()}, version {t._version}")
    return 1 if differences else 0
