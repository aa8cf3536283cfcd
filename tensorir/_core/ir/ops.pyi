class Op:
    name: str
    short_name: str
    signature: str
    is_elementwise: bool
    is_pure: bool
    @staticmethod
    def get(name: str) -> Op: ...
    def same_as(self, other: object) -> bool: ...

OPS: dict[str, Op]

def get_op(name: str | Op) -> Op: ...
