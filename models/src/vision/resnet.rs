//! ResNet, with timm's names.

use super::dims::{Batch, Channels, Classes, Depth, Height, Width};
use ggshape::{Window, prelude::*};

/// A window that leaves the type of a `dyn` side as it is, as every [`Win`] does.
pub trait Slide: Window<Out<Height> = Height, Out<Width> = Width> {}
impl<W: Window<Out<Height> = Height, Out<Width> = Width>> Slide for W {}

model! {
    /// A ResNet or wide ResNet of any depth, with basic or bottleneck blocks. It gives logits.
    #[config(
        "architecture" == "resnet18" | "resnet26" | "resnet34" | "resnet50" | "resnet101"
            | "resnet152" | "resnet200" | "wide_resnet50_2" | "wide_resnet101_2",
        "global_pool" | "model_args.global_pool" == "avg",
        "model_args.act_layer" == "relu",
        "model_args.norm_layer" == "batchnorm" | "batchnorm2d",
        "model_args.output_stride" == 32,
        "model_args.cardinality" | "model_args.down_kernel_size" == 1,
        "model_args.stem_type" == "",
        "model_args.avg_down" | "model_args.replace_stem_pool" == false,
        "model_args.aa_layer" | "model_args.block_args" == null,
        Classes = "num_classes",
    )]
    pub ResNet: [Batch, 3, Height, Width] -> [Batch, Classes] {
        conv1: Conv2d<3, Channels, Win<7, 2, 3>>, bn1: BatchNorm<Channels>, relu,
        max_pool(Win<3, 2, 1>),
        layer1: Stage<Win<3, 1, 1>, Win<1>>,
        layer2: Stage<Win<3, 2, 1>, Win<1, 2>>,
        layer3: Stage<Win<3, 2, 1>, Win<1, 2>>,
        layer4: Stage<Win<3, 2, 1>, Win<1, 2>>,
        global_avg_pool,
        fc: Linear<Channels, Classes>,
    }

    /// Blocks at one resolution. The first gets there by the stride of `Main` and `Skip`.
    pub Stage<Main: Slide, Skip: Slide>: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        #[weight(name = "0")]
        first: Block<Main, Skip>,
        #[weight(name = "")]
        rest: Repeat<Block<Win<3, 1, 1>, Win<1>>, Depth, { 1 }>,
    }

    /// A branch of either kind, plus its input.
    pub Block<Main: Slide, Skip: Slide>: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        let skip = { downsample: Option<Shortcut<Skip>> },
        #[weight(name = "")]
        branch: Either<Basic<Main>, Bottleneck<Main>>,
        + skip, relu,
    }

    /// The branch of ResNet-18 and ResNet-34.
    pub Basic<Main: Slide>: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        conv1: Conv2d<Channels, Channels, Main>, bn1: BatchNorm<Channels>, relu,
        conv2: Conv2d<Channels, Channels, Win<3, 1, 1>>, bn2: BatchNorm<Channels>,
    }

    /// The branch of the others.
    pub Bottleneck<Main: Slide>: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        conv1: Conv2d<Channels, Channels, Win<1>>, bn1: BatchNorm<Channels>, relu,
        conv2: Conv2d<Channels, Channels, Main>, bn2: BatchNorm<Channels>, relu,
        conv3: Conv2d<Channels, Channels, Win<1>>, bn3: BatchNorm<Channels>,
    }

    /// Gives a block's input the shape of its output.
    pub Shortcut<Skip: Slide>: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        #[weight(name = "0")] conv: Conv2d<Channels, Channels, Skip>,
        #[weight(name = "1")] norm: BatchNorm<Channels>,
    }
}
