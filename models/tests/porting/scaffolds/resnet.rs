use ggshape::prelude::*;

dims!(Batch, Classes, dyn Channels, dyn Height, dyn Width, dyn Depth);

// A header does not tell a convolution's stride, padding or groups. Fill them in, as in
// `Conv2d<In, Out, Win<size, stride, padding>, Groups>`.

#[module]
pub struct Net {
    pub bn1: BatchNorm<Channels>,
    pub conv1: Conv2d<3, Channels, Win<7>>,
    pub fc: Linear<Channels, Classes>,
    #[weight(name = "layer1.0")]
    pub layer1: Layer1,
    pub layer2: Repeat<Layer, Depth>,
    #[weight(name = "layer3.0")]
    pub layer3: Layer3,
    #[weight(name = "layer4.0")]
    pub layer4: Layer4,
}

#[module]
pub struct Layer4 {
    pub bn1: BatchNorm<Channels>,
    pub bn2: BatchNorm<Channels>,
    pub bn3: BatchNorm<Channels>,
    pub conv1: Conv2d<Channels, Channels, Win<1>>,
    pub conv2: Conv2d<Channels, Channels, Win<3>>,
    pub conv3: Conv2d<Channels, Channels, Win<1>>,
    pub downsample: Downsample,
}

#[module]
pub struct Layer3 {
    pub bn1: BatchNorm<4>,
    pub bn2: BatchNorm<4>,
    pub bn3: BatchNorm<Channels>,
    pub conv1: Conv2d<Channels, 4, Win<1>>,
    pub conv2: Conv2d<4, 4, Win<3>>,
    pub conv3: Conv2d<4, Channels, Win<1>>,
    pub downsample: Downsample,
}

#[module]
pub struct Layer {
    pub bn1: BatchNorm<4>,
    pub bn2: BatchNorm<4>,
    pub bn3: BatchNorm<Channels>,
    pub conv1: Conv2d<Channels, 4, Win<1>>,
    pub conv2: Conv2d<4, 4, Win<3>>,
    pub conv3: Conv2d<4, Channels, Win<1>>,
    pub downsample: Option<Downsample>,
}

#[module]
pub struct Layer1 {
    pub bn1: BatchNorm<2>,
    pub bn2: BatchNorm<2>,
    pub bn3: BatchNorm<Channels>,
    pub conv1: Conv2d<Channels, 2, Win<1>>,
    pub conv2: Conv2d<2, 2, Win<3>>,
    pub conv3: Conv2d<2, Channels, Win<1>>,
    pub downsample: Downsample,
}

#[module]
pub struct Downsample {
    #[weight(name = "0")]
    pub layer0: Conv2d<Channels, Channels, Win<1>>,
    #[weight(name = "1")]
    pub layer1: BatchNorm<Channels>,
}
