"""Make a new stack's random inputs unknown in a preview. The update has other values, which `--strict` rejects."""

import pulumi

from oscluster.naming import DIGESTS_KEY
from oscluster.state.record import StackRecord


def create_random_input_mask(record: StackRecord) -> pulumi.ResourceTransformation:
    """Return a transformation that masks the ID of `record`, the generated keys, and the digests that use one."""

    def mask_value(key: str, value: object) -> object:
        if type(value) is dict:
            return {child_key: mask_value(child_key, child) for child_key, child in value.items()}
        is_random = (isinstance(value, str) and record.id in value) or (key == DIGESTS_KEY and record.has_digest_key)
        return pulumi.Output.from_input(pulumi.UNKNOWN) if is_random else value

    def mask_inputs(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult:
        props = {key: mask_value(key, value) for key, value in args.props.items()}
        if args.type_.endswith(":Stash"):
            props["input"] = pulumi.Output.secret(pulumi.UNKNOWN)
        return pulumi.ResourceTransformationResult(props, args.opts)

    return mask_inputs
